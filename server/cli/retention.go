package cli

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/grant"
)

func newRetention() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "retention",
		Short:   "Resume retention after a restore",
		Example: "  tidegate retention resume",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newRetentionResume())
	return cmd
}

func newRetentionResume() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Let retention remove what was restored from a backup",
		Long: `A server that starts from a backup pauses retention if that would remove any of it. This ends
the pause, and whatever is past history.max_age or another limit then goes at once. To keep it
instead, raise that limit and reload.`,
		Example: "  tidegate retention resume --config tidegate.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, _, err := t.open(cmd, grant.Grant{Admin: true})
			if err != nil {
				return err
			}
			if err := server.Admin().ResumeRetention(cmd.Context()); err != nil {
				return err
			}
			server.Notify("retention applies to everything")
			return nil
		},
	}
	t.addFlags(cmd)
	return cmd
}
