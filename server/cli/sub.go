package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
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
a line of JSON. Remarks on the connection go to standard error.

With --order-by, --limit or --offset, it shows the rows of a query in place of messages, and
keeps them current. In a pipe each whole result is then a line of JSON.`,
		Example: `  tidegate sub '/demo/**'
  tidegate sub '/demo/fleet/*/event' --last 20
  tidegate sub '/demo/fleet/*/position' --conflate 2s
  tidegate sub '/demo/fleet/*/event' --where '{"event":"delivered"}'
  tidegate sub '/demo/fleet/*/position' --order-by -speed_kmh --limit 5
  tidegate sub /jobs/done --snapshot none --count 1 | jq .data`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.Var(countFlag(&c.sub.Last), "last", "first show the last N guaranteed messages")
	flags.Var(textFlag(&c.sub.Cursor, "CURSOR"), "cursor", "resume after this cursor; wins over --last")
	flags.Var(choiceFlag(&c.sub.Snapshot, "all", "none"), "snapshot", "which snapshots to show (default all)")
	flags.Var(durationFlag(&c.conflate, ""), "conflate", "show at most one message per subject in this time, and replay nothing")
	flags.Var(countFlag(&c.count), "count", "exit after N messages, or N results")
	addQueryFlags(cmd, &c.sub.Query)
	c.target.addFlags(cmd)
	return cmd
}

// windowPace is the time between two results of a window without --conflate. Each is written whole, so more would be a flood.
const windowPace = 100 * time.Millisecond

var errCounted = errors.New("enough was shown")

func (c *subCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.prepare(cmd, args); err != nil {
		return err
	}
	server, out, err := c.target.open(cmd, grant.Grant{Subscribe: c.sub.Patterns})
	if err != nil {
		return err
	}

	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	if c.sub.IsWindow() {
		err = c.watch(ctx, server, out)
	} else {
		err = server.Subscribe(ctx, c.sub, counted(c.count, out.Message))
	}
	if errors.Is(err, errCounted) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *subCommand) prepare(cmd *cobra.Command, args []string) (err error) {
	if c.sub.Patterns, err = parsePatterns(args); err != nil {
		return err
	}
	if c.sub.IsWindow() {
		if c.sub.Last > 0 || c.sub.Cursor != "" || c.sub.Snapshot == "none" {
			return usagef("--order-by, --limit and --offset select among the snapshots, so they exclude --last, --cursor and --snapshot none; " +
				"to stop after some messages, use --count")
		}
		c.conflate = cmp.Or(c.conflate, windowPace)
	}
	c.sub.ConflateMS = (c.conflate + time.Millisecond - 1).Milliseconds()
	return errors.Join(atMostOne(cmd, "conflate", "last"), atMostOne(cmd, "conflate", "cursor"))
}

// watch shows a window's results in one place where it can, and otherwise one after another.
func (c *subCommand) watch(ctx context.Context, server *client.Client, out *display.Output) error {
	show := out.Window
	if screen := out.Screen(); screen != nil && c.count != 1 { // a single result need not fit
		show, server.Notify = screen.Window, screen.Status
	}
	return server.Watch(ctx, c.sub, counted(c.count, show))
}

// counted returns a show that fails with errCounted once it has shown so many. Zero is no limit.
func counted[T any](count int, show func(T) error) func(T) error {
	shown := 0
	return func(item T) error {
		if err := show(item); err != nil {
			return err
		}
		shown++
		if shown == count {
			return errCounted
		}
		return nil
	}
}
