package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

func newUser() *cobra.Command {
	var disconnect, revoke bool
	cmd := asAdmin(&cobra.Command{
		Use:   "user NAME",
		Short: "Show why a user gets nothing, or disconnect or revoke them",
		Long: `Show a user's connections on all nodes, with their grants, the expiry of their tokens and the lag
of each subscription, and then their recent refusals and disconnections. NAME is the "sub" of
their tokens. In a pipe the answer is a line of JSON.`,
		Example: `  tidegate user alice
  tidegate user alice | jq '.events[] | select(.kind == "refusal")'
  tidegate user alice --disconnect
  tidegate user alice --revoke`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return usagef(`name one user; "tidegate connections" shows those who are connected`)
			}
			return nil
		},
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		ctx, name := cmd.Context(), args[0]
		switch {
		case revoke:
			if err := server.Admin().RevokeUser(ctx, name); err != nil {
				return err
			}
			return out.Outcome("revoked every token that "+name+" has been given so far", "revoked", true)
		case disconnect:
			done, err := server.Admin().Disconnect(ctx, name)
			if err == nil {
				err = out.Outcome(fmt.Sprintf("connections closed: %d", done.Disconnected), "disconnected", done.Disconnected)
			}
			if err == nil && len(done.Unanswered) > 0 {
				warnOf(server, done.Unanswered)
				err = fmt.Errorf("%q may still be connected to the nodes that did not answer", name)
			}
			return err
		}
		user, err := server.Admin().User(ctx, name)
		if err != nil {
			return err
		}
		defer warnOf(server, user.Unanswered)
		return out.User(user)
	})
	cmd.Flags().BoolVar(&disconnect, "disconnect", false, "close all of the user's connections; their clients may come back")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "revoke every token that the user has been given so far, which closes their connections")
	return cmd
}

func newConnections() *cobra.Command {
	var user, closing string
	var limit int
	cmd := asAdmin(&cobra.Command{
		Use:   "connections",
		Short: "List the connections of all nodes, or close one",
		Long: `List the connections of all nodes, node by node and oldest first.
In a pipe each connection is a line of JSON.`,
		Example: `  tidegate connections --limit 20
  tidegate connections --user alice
  tidegate connections --close k3v9q2xa-17`,
		Args: cobra.NoArgs,
	}, func(cmd *cobra.Command, _ []string, server *client.Client, out *display.Output) error {
		if closing != "" && (user != "" || limit != 0) {
			return usagef(`--close takes one connection, and lists nothing; for all of a user's, run "tidegate user NAME --disconnect"`)
		}
		if closing != "" {
			if err := server.Admin().CloseConnection(cmd.Context(), closing); err != nil {
				return err
			}
			return out.Outcome("closed "+closing, "closed", true)
		}
		list, err := server.Admin().Connections(cmd.Context(), user, limit)
		if err != nil {
			return err
		}
		defer warnOf(server, list.Unanswered)
		switch {
		case len(list.Connections) == 0 && !out.WantsJSON():
			server.Notify("there is no connection")
			return nil
		case list.NextPage != nil:
			defer server.Notify("there are more; raise --limit, or leave it out")
		}
		return out.Connections(list.Connections)
	})
	cmd.Flags().Var(textFlag(&user, "NAME"), "user", "only this user's")
	cmd.Flags().Var(countFlag(&limit), "limit", "stop after N connections")
	cmd.Flags().Var(textFlag(&closing, "CONNECTION"), "close", "close this one; its client may come back")
	return cmd
}

func warnOf(server *client.Client, unanswered []wire.Unanswered) {
	for _, n := range unanswered {
		server.Notify(fmt.Sprintf("the node %s is left out: %s", n.Address, n.Reason))
	}
}
