package cli

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/machine"
	"github.com/tidegate/tidegate/internal/placeholder"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/cli/display"
)

func newConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "config",
		Short:   "Check the configuration",
		Example: "  tidegate config check tidegate.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newConfigCheck(), newAuthorizeSecret())
	return cmd
}

func newConfigCheck() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check the configuration and print what a server would run with",
		Long: `Combine the file, the TIDEGATE_* variables and the flags as serve does, check the result,
and print it as YAML with the secret left out. The limits on memory that are not given are
shown as fitted to the memory here. Nothing is created or started.`,
		Example: `  tidegate config check tidegate.yaml
  TIDEGATE_HISTORY_MAX_AGE=7d tidegate config check`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if s.file != "" || args[0] == "" {
					return usagef("name one file, as the argument or with --config")
				}
				s.file = args[0]
			}
			return checkConfig(cmd, s)
		},
	}
	s.addFlags(cmd)
	s.addListenFlag(cmd)
	return cmd
}

func checkConfig(cmd *cobra.Command, s settings) error {
	cfg, err := s.load()
	if err != nil {
		return err
	}
	if cfg.Auth.PublicKeyFile != "" { // with which auth.New creates no secret
		if _, err := auth.New(cfg.Auth, cfg.DataDir); err != nil {
			return err
		}
	}
	if _, err := auth.Secret(cfg.Auth, cfg.DataDir); errors.Is(err, placeholder.ErrUnexpanded) { // it may be another user's to read
		return err
	}
	if err := bridge.CheckPasswords(cfg.Bridges); err != nil {
		return err
	}
	text, err := cfg.YAML()
	if err != nil {
		return err
	}
	if _, err := cmd.OutOrStdout().Write(text); err != nil {
		return err
	}
	status := display.New(cmd.ErrOrStderr(), false).Status
	status(describeMachine(cfg))
	status("the configuration is valid")
	return nil
}

// describeMachine judges by this process, whose allowances a service may not share.
func describeMachine(cfg config.Config) string {
	if err := machine.CheckFiles(); err != nil {
		return err.Error()
	}
	_, lasting := machine.AcceptedFiles(cfg.Dials())
	return fmt.Sprintf("with %s of memory and %d open files, as here, a server takes up to %d connections",
		humanize.IBytes(uint64(machine.Memory())), machine.Files(), min(cfg.Limits.Connections, lasting))
}
