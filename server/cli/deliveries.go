package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

const noLimit = -1

// A reportView says when to show a delivery report, and how much of it.
type reportView struct {
	state  consume.Outcome // empty for all
	limit  int
	wait   time.Duration
	follow bool
}

func newDeliveries() *cobra.Command {
	view := reportView{limit: noLimit}
	var seq uint64
	cmd := asAdmin(&cobra.Command{
		Use:   "deliveries SEQ",
		Short: "Show which consumers have acknowledged a message",
		Long: `Show what has become of a guaranteed message at each of its consumers, with their replies.
The token must allow publishing to its subject. In a pipe the report is one line of JSON.

The exit status is 0 if all have acknowledged it, and 5 if any has not or it has no consumer.`,
		Example: `  tidegate deliveries 42
  tidegate deliveries 42 --follow
  tidegate deliveries 42 --wait 30s --state pending | jq -r '.deliveries[].consumer'`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return usagef(`give one seq, as "tidegate pub" printed it`)
			}
			if seq, err = strconv.ParseUint(args[0], 10, 53); err != nil || seq == 0 {
				return usagef(`%q is not a seq; give the number that "tidegate pub" printed`, args[0])
			}
			return nil
		},
	}, func(cmd *cobra.Command, _ []string, server *client.Client, out *display.Output) error {
		return view.show(cmd.Context(), server, out, seq)
	})
	flags := cmd.Flags()
	flags.Var(outcomeFlag(&view.state), "state", "list only the consumers that are pending, acked, cancelled, dead or dropped")
	flags.Var(countFromFlag(&view.limit, 0), "limit", "list only N consumers; 0 shows just the counts")
	flags.Var(durationFlag(&view.wait, ""), "wait", "first wait up to this long until none is pending")
	flags.BoolVar(&view.follow, "follow", false, "first show the counts at each change, until none is pending or --wait is over")
	return cmd
}

// show returns an [unackedError] unless the report that it has shown is a success.
func (v reportView) show(ctx context.Context, server *client.Client, out *display.Output, seq uint64) error {
	var onChange func(wire.Report) error
	if v.follow {
		onChange = out.Report
	}
	if v.follow || v.wait > 0 {
		if err := server.AwaitReport(ctx, seq, v.wait, onChange); err != nil {
			return err
		}
	}
	report, err := server.Report(ctx, seq, v.state, v.limit)
	if err != nil {
		return err
	}
	if err := out.Report(report); err != nil {
		return err
	}
	if report.NextPage != nil {
		server.Notify("there is more; raise --limit, or leave it out")
	}
	return allAcked(report.Counts)
}

// An unackedError is a message that was published, and that not all of its consumers have acknowledged.
type unackedError struct{ error }

// allAcked takes a message without consumers for a failure, since nobody has carried it out.
func allAcked(c wire.ReportCounts) error {
	switch missing := c.Pending + c.Cancelled + c.Dead + c.Dropped; {
	case missing > 0:
		return unackedError{fmt.Errorf("not acknowledged by %d of %d", missing, missing+c.Acked)}
	case c.Acked == 0:
		return unackedError{errors.New("the message has no consumer")}
	default:
		return nil
	}
}
