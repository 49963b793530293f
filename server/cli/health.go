package cli

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/wire"
)

func newHealth() *cobra.Command {
	var t target
	var allowWarnings bool
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Say what is wrong with a server or its cluster, and what to do",
		Long: `List what is wrong, the worst first. Any node answers for its whole cluster, even when it is
not ready. In a pipe the answer is one line of JSON.

The exit status is 0 for ok, 6 for warning, 7 for failing, and 4 if the server is out of reach.`,
		Example: `  tidegate health
  tidegate health --allow-warnings > /dev/null || echo "wake someone"
  tidegate health | jq -r '.findings[].summary'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, out, err := t.open(cmd, grant.Grant{Admin: true})
			if err != nil {
				return err
			}
			health, err := server.Admin().Health(cmd.Context())
			if err != nil {
				return err
			}
			if err := out.Health(health); err != nil {
				return err
			}
			if health.Status == wire.Healthy || health.Status == wire.Warning && allowWarnings {
				return nil
			}
			return unhealthyError{health.Status}
		},
	}
	t.addFlags(cmd)
	cmd.Flags().BoolVar(&allowWarnings, "allow-warnings", false, "exit with 0 unless the status is failing")
	return cmd
}

// An unhealthyError is a status other than ok, whose findings have been shown.
type unhealthyError struct{ status wire.Severity }

func (e unhealthyError) Error() string {
	return "the status is " + string(e.status)
}

func (e unhealthyError) exitStatus() int {
	if e.status == wire.Warning {
		return exitWarning
	}
	return exitFailing
}
