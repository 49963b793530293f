package cli

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

func newConsumerPending() *cobra.Command {
	var limit int
	cmd := asAdmin(&cobra.Command{
		Use:   "pending NAME",
		Short: "List the messages that a consumer has not settled",
		Long: `List a consumer's unsettled messages, each with its state: in_flight, ready for a worker,
waiting after a failure or a postponement, blocked by --ordered, or delayed by its publisher.
The delayed come last. In a pipe each is a line of JSON.`,
		Example: `  tidegate consumer pending billing --limit 20
  tidegate consumer pending billing | jq 'select(.state == "waiting").error'`,
		Args: nameAlone,
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		empty := true
		more, err := server.Consumers().Pending(cmd.Context(), args[0], limit, func(p client.Pending) error {
			empty = false
			return out.Pending(p)
		})
		if more {
			server.Notify("there is more; raise --limit, or leave it out")
		} else if err == nil && empty && !out.WantsJSON() {
			server.Notify(args[0] + " has no pending messages")
		}
		return err
	})
	cmd.Flags().Var(countFlag(&limit), "limit", "stop after N messages")
	return cmd
}
