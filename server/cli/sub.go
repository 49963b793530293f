package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/cli/client"
)

type subCommand struct {
	target   target
	sub      client.Subscription
	conflate time.Duration
	count    int
}

func newSub() *cobra.Command {
	var c subCommand
	cmd := &cobra.Command{
		Use:   "sub PATTERN...",
		Short: "Show snapshots, then updates",
		Long: `Show the snapshot of each matching subject, then updates as they come. After a break it
reconnects by itself and shows each guaranteed message that it missed, once and in order.

In a pattern, * matches one segment and a last ** matches the rest. In a pipe each message is
a line of JSON. Remarks on the connection go to standard error.`,
		Example: `  tidegate sub '/demo/**'
  tidegate sub '/demo/fleet/*/event' --last 20
  tidegate sub '/demo/fleet/*/position' --conflate 2s
  tidegate sub /jobs/done --snapshot none --count 1 | jq .data`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.Var(countFlag(&c.sub.Last), "last", "first show the last N guaranteed messages")
	flags.Var(textFlag(&c.sub.Cursor, "CURSOR"), "cursor", "resume after this cursor; wins over --last")
	flags.Var(choiceFlag(&c.sub.Snapshot, "all", "none"), "snapshot", "which snapshots to show (default all)")
	flags.Var(durationFlag(&c.conflate, ""), "conflate", "show at most one message per subject in this time, and replay nothing")
	flags.Var(countFlag(&c.count), "count", "exit after N messages")
	c.target.addFlags(cmd)
	return cmd
}

var errCounted = errors.New("enough messages were shown")

func (c *subCommand) run(cmd *cobra.Command, args []string) (err error) {
	if c.sub.Patterns, err = parsePatterns(args); err != nil {
		return err
	}
	if err := errors.Join(atMostOne(cmd, "conflate", "last"), atMostOne(cmd, "conflate", "cursor")); err != nil {
		return err
	}
	c.sub.ConflateMS = (c.conflate + time.Millisecond - 1).Milliseconds()
	server, out, err := c.target.open(cmd, grant.Grant{Subscribe: c.sub.Patterns})
	if err != nil {
		return err
	}

	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	shown := 0
	err = server.Subscribe(ctx, c.sub, func(m client.Message) error {
		if err := out.Message(m); err != nil {
			return err
		}
		shown++
		if shown == c.count {
			return errCounted
		}
		return nil
	})
	if errors.Is(err, errCounted) || ctx.Err() != nil {
		return nil
	}
	return err
}
