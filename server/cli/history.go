package cli

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/duration"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/cli/client"
)

type historyCommand struct {
	target  target
	listing client.Listing
}

func newHistory() *cobra.Command {
	var c historyCommand
	cmd := &cobra.Command{
		Use:   "history PATTERN",
		Short: "List guaranteed messages, oldest first",
		Long: `List the guaranteed messages that history still holds, oldest first, and exit.
In a pipe each message is a line of JSON.`,
		Example: `  tidegate history '/demo/**' --last 20
  tidegate history '/orders/*' --since 15m
  tidegate history '/orders/*' --where '{"status":"lost"}' --last 5
  tidegate history /chat/lobby --before 4711 --limit 50
  tidegate history '/**' > everything.jsonl`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.Var(countFlag(&c.listing.Last), "last", "start N messages from the end")
	flags.Var(textFlag(&c.listing.Since, "TIME"), "since", "start at a time: 15m (ago), RFC 3339, or milliseconds since 1970")
	flags.Var(textFlag(&c.listing.Cursor, "CURSOR"), "cursor", "start after this cursor")
	flags.Var(seqFlag(&c.listing.Before, 1), "before", "end before this seq")
	flags.Var(textFlag(&c.listing.Until, "TIME"), "until", "end before a time, given as for --since")
	flags.Var(countFlag(&c.listing.Limit), "limit", "stop after N messages; with --before or --until, list the newest N")
	addWhereFlag(cmd, &c.listing.Where)
	c.target.addFlags(cmd)
	c.target.addRetryFlag(cmd)
	return cmd
}

func (c *historyCommand) run(cmd *cobra.Command, args []string) error {
	patterns, err := parseOnePattern(args)
	if err != nil {
		return err
	}
	if err := atMostOne(cmd, "last", "since", "cursor"); err != nil {
		return err
	}
	c.listing.Pattern = patterns[0]
	for _, moment := range []*string{&c.listing.Since, &c.listing.Until} {
		if ago, err := duration.Parse(*moment); err == nil {
			*moment = ago.String() // the route knows no days
		}
	}
	server, out, err := c.target.open(cmd, grant.Grant{Subscribe: patterns})
	if err != nil {
		return err
	}

	empty := true
	rest, err := c.listing.Show(cmd.Context(), server, func(m client.Message) error {
		empty = false
		return out.Message(m)
	})
	switch {
	case rest != "" && c.listing.Backward():
		server.Notify("there are older messages; continue with --before " + rest)
	case rest != "":
		server.Notify("there is more; continue with --cursor " + rest)
	case err == nil && empty && !out.WantsJSON():
		server.Notify("no guaranteed message matches")
	}
	return err
}
