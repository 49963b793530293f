package cli

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/cli/client"
)

type snapshotCommand struct {
	target target
	query  client.Query
}

func newSnapshot() *cobra.Command {
	var c snapshotCommand
	cmd := &cobra.Command{
		Use:     "snapshot PATTERN",
		Aliases: []string{"snapshots"},
		Short:   "List the latest values, filtered and sorted",
		Long: `List the snapshots that match, in order, say how many there are, and exit.
In a pipe each row is a line of JSON. To watch the rows change, give the same flags to "tidegate sub".`,
		Example: `  tidegate snapshot '/demo/fleet/*/position' --order-by -speed_kmh --limit 5
  tidegate snapshot '/orders/*' --where '{"status":"open","total":{"$gte":100}}'
  tidegate snapshot '/orders/*' --where '{"status":"open"}' --limit 0 | jq .total`,
		RunE: c.run,
	}
	addQueryFlags(cmd, &c.query)
	c.target.addFlags(cmd)
	c.target.addRetryFlag(cmd)
	return cmd
}

func (c *snapshotCommand) run(cmd *cobra.Command, args []string) error {
	patterns, err := parseOnePattern(args)
	if err != nil {
		return err
	}
	server, out, err := c.target.open(cmd, grant.Grant{Subscribe: patterns})
	if err != nil {
		return err
	}
	listed, err := server.Snapshots(cmd.Context(), patterns[0], c.query, out.Rows)
	switch {
	case err != nil:
		return err
	case !out.WantsJSON() || c.query.CountsOnly():
		return out.Total(listed)
	case listed.Count < listed.Total:
		server.Notify(listed.String())
	}
	return nil
}
