package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

func newConsumer() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consumer",
		Short: "Manage consumers and their dead letters",
		Long: `A consumer is a named, stored subscription whose messages must be acknowledged. What its
workers cannot handle becomes a dead letter. These commands need an admin's token, or the
server's data directory.`,
		Example: `  tidegate consumer put billing '/orders/**'
  tidegate consumer list
  tidegate consumer dead-letters billing
  tidegate consumer redrive billing`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newConsumerPut(), newConsumerList(), newConsumerShow(), newConsumerPending(), newConsumerResume(), newConsumerDelete())
	cmd.AddCommand(newDeadLetters(), newRedrive(), newPurge())
	return cmd
}

// asAdmin gives cmd the flags that find a server, and makes run its work.
func asAdmin(cmd *cobra.Command, run func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error) *cobra.Command {
	var t target
	t.addFlags(cmd)
	t.addRetryFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, out, err := t.open(cmd, grant.Grant{Admin: true})
		if err != nil {
			return err
		}
		return run(cmd, args, server, out)
	}
	return cmd
}

// nameFirst accepts arguments that start with a consumer's name.
func nameFirst(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usagef(`name a consumer; "tidegate consumer list" shows them`)
	}
	if consume.IsMQTTName(args[0]) {
		return nil
	}
	return consume.CheckName(args[0])
}

func nameAlone(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return usagef("got %d arguments; name one consumer", len(args))
	}
	return nameFirst(cmd, args)
}

func newConsumerList() *cobra.Command {
	return asAdmin(&cobra.Command{
		Use:   "list",
		Short: "List the consumers, with their counts",
		Long:  "List the consumers by name. In a pipe each is a line of JSON, with its settings too.",
		Example: `  tidegate consumer list
  tidegate consumer list | jq -r 'select(.dead_letters > 0).name'`,
		Args: cobra.NoArgs,
	}, func(cmd *cobra.Command, _ []string, server *client.Client, out *display.Output) error {
		consumers, err := server.Consumers().List(cmd.Context())
		if err != nil {
			return err
		}
		if len(consumers) == 0 && !out.WantsJSON() {
			server.Notify(`there are no consumers; "tidegate consumer put" creates one`)
			return nil
		}
		defer noteTrouble(server, consumers...)
		return out.Consumers(consumers)
	})
}

func newConsumerShow() *cobra.Command {
	return asAdmin(&cobra.Command{
		Use:   "show NAME",
		Short: "Show a consumer's settings and counts",
		Example: `  tidegate consumer show billing
  tidegate consumer show billing | jq .pending`,
		Args: nameAlone,
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		consumer, err := server.Consumers().Get(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer noteTrouble(server, consumer)
		return out.Consumer(consumer)
	})
}

// noteTrouble names the consumers that wait for an admin.
func noteTrouble(server *client.Client, consumers ...client.Consumer) {
	for _, c := range consumers {
		if c.Warning != "" {
			server.Notify(fmt.Sprintf("%q: %s", c.Name, c.Warning))
		}
		if c.Breaker.State == consume.BreakerStopped {
			server.Notify(fmt.Sprintf(`%q has stopped, since its endpoint is gone; "tidegate consumer resume" starts it again`, c.Name))
		}
	}
}

func newConsumerResume() *cobra.Command {
	return asAdmin(&cobra.Command{
		Use:   "resume NAME",
		Short: "Start a webhook again that has stopped",
		Long: `Start the deliveries to a webhook again, after its endpoint has answered 410 Gone or has
asked for a pause with Retry-After. The backlog has been kept.`,
		Example: "  tidegate consumer resume billing",
		Args:    nameAlone,
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		if err := server.Consumers().Resume(cmd.Context(), args[0]); err != nil {
			return err
		}
		return out.Outcome("resumed "+args[0], "resumed", true)
	})
}

func newConsumerDelete() *cobra.Command {
	return asAdmin(&cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a consumer, with its backlog and dead letters",
		Long: `Delete a consumer, with its backlog and dead letters. Deleting that of an MQTT session ends
the session, and deleting that of a share group ends the sessions of all its members.`,
		Example: "  tidegate consumer delete billing",
		Args:    nameAlone,
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		if err := server.Consumers().Delete(cmd.Context(), args[0]); err != nil {
			return err
		}
		return out.Outcome("deleted "+args[0], "deleted", true)
	})
}
