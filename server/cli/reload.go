package cli

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server"
)

func newReload() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have a server read its configuration again",
		Long: `Have one node read its configuration file again, and the files that it names, as SIGHUP does.
It applies the changes without a restart, and says which settings have changed and which need a
restart. If anything is wrong, nothing changes and the exit status is 1. The server keeps the
variables and flags that it was started with. In a cluster, reload each node.`,
		Example: `  tidegate reload --config tidegate.yaml
  tidegate reload --url https://node2.example.com --token "$ADMIN_TOKEN"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return reloadWithAnySecret(cmd, t) },
	}
	t.addFlags(cmd)
	return cmd
}

// reloadWithAnySecret also tries the secrets that a server may have had before, since it does not yet know a new one.
func reloadWithAnySecret(cmd *cobra.Command, t target) error {
	refused := func(err error) bool { return err != nil && fault.Public(err).Code == fault.Unauthorized }
	first := reload(cmd, t)
	if token, _ := t.givenToken(); !refused(first) || token != "" {
		return first
	}
	for _, t.signAs = range []func(*config.Auth){
		func(a *config.Auth) { a.Secret = a.PreviousSecret },
		func(a *config.Auth) { a.Secret, a.PublicKeyFile, a.JWKSURL = "", "", "" }, // the one in the data directory
	} {
		if err := reload(cmd, t); !refused(err) {
			return err
		}
	}
	return fmt.Errorf("%w\nIf the secret, the issuer or the audience is what has changed, send the server SIGHUP, or give an earlier token with --token", first)
}

func reload(cmd *cobra.Command, t target) error {
	server, out, err := t.open(cmd, grant.Grant{Admin: true})
	if err != nil {
		return err
	}
	reloaded, err := server.Admin().Reload(cmd.Context())
	if err != nil {
		return err
	}
	return out.Reloaded(reloaded)
}

// catchHangups keeps SIGHUP from ending the process, and holds on to one until it is received.
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// reloadAt reloads at each signal, until ctx ends.
func reloadAt(ctx context.Context, signals <-chan os.Signal, srv *server.Server) {
	for {
		select {
		case <-signals:
			_, _ = srv.Reload(ctx) // it logs the outcome
		case <-ctx.Done():
			return
		}
	}
}

// rereading returns load, but refuses a file that is a pipe, which would give nothing or wait for ever.
func rereading(file string, load func() (config.Loaded, error)) func() (config.Loaded, error) {
	return func() (config.Loaded, error) {
		if info, err := os.Stat(file); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
			return config.Loaded{}, fmt.Errorf("configuration file %q: it is a pipe, which cannot be read twice; start the server with a file", file)
		}
		return load()
	}
}
