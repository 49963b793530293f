package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

type eraseOptions struct {
	id                           string
	everything, wait, waitStream bool
}

func newErase() *cobra.Command {
	var o eraseOptions
	cmd := asAdmin(&cobra.Command{
		Use:   "erase PATTERN...",
		Short: "Erase all that was published to some subjects",
		Long: `Remove the history, snapshots, queued messages and dead letters of the subjects, for good.
Nothing serves them once the command has printed its answer. Their bytes then go from the
files of every node, and at last from a cluster's stream. Backups keep them.
In a pipe the answer is a line of JSON.`,
		Example: `  tidegate erase '/users/alice/**' '/rooms/*/members/alice'
  tidegate erase '/users/alice/**' --wait
  tidegate erase --id 9f86d081884c7d65-12`,
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		e, err := o.begin(cmd.Context(), args, server)
		if err != nil {
			return err
		}
		if !o.satisfied(e) {
			server.Notify("waiting for erasure " + e.ID + "; it goes on if this command is stopped")
		}
		for pause := 100 * time.Millisecond; !o.satisfied(e); pause = min(2*pause, 2*time.Second) {
			wait.Sleep(cmd.Context(), pause)
			if e, err = server.Erasure(cmd.Context(), e.ID); err != nil {
				return err
			}
		}
		return out.Erasure(e)
	})
	flags := cmd.Flags()
	flags.StringVar(&o.id, "id", "", "erase nothing, and show the progress of the erasure with this `ID`")
	flags.BoolVar(&o.wait, "wait", false, "wait until no node has the bytes in its files")
	flags.BoolVar(&o.waitStream, "wait-stream", false, "also wait until a cluster's stream has forgotten them, which takes up to cluster.max_age")
	flags.BoolVar(&o.everything, "everything", false, "allow the pattern /**")
	return cmd
}

func (o *eraseOptions) begin(ctx context.Context, args []string, server *client.Client) (wire.Erasure, error) {
	if o.id != "" && len(args) > 0 {
		return wire.Erasure{}, usagef("--id shows an earlier erasure; leave out either that or the patterns")
	}
	if o.id != "" {
		return server.Erasure(ctx, o.id)
	}
	patterns, err := parsePatterns(args)
	if err != nil {
		return wire.Erasure{}, err
	}
	if slices.Contains(patterns, "/**") && !o.everything {
		return wire.Erasure{}, usagef("/** erases every subject for good; add --everything if that is meant")
	}
	return server.Erase(ctx, patterns)
}

func (o *eraseOptions) satisfied(e wire.Erasure) bool {
	switch {
	case o.waitStream:
		return e.State == wire.ErasureDone
	case o.wait:
		return e.State == wire.ErasureDone || e.State == wire.ErasureExpiring
	default:
		return true
	}
}
