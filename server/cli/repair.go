package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
)

func newRepair() *cobra.Command {
	var s settings
	repair := history.Repair{FS: vfs.Default, Mend: state.MendConsumers}
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Check a stopped server's store, or keep what can be read of it",
		Long: `Read every file of a stopped server's store. If one is damaged, say which, and what a
repair would keep. Nothing is changed without --accept-loss.

With it, the store is replaced by what can be read, and the damaged one is kept beside it.
Every client then gets a resync. Prefer a recent backup or, in a cluster, rejoining.`,
		Example: `  tidegate repair --data-dir /var/lib/tidegate
  tidegate repair --data-dir /var/lib/tidegate --accept-loss`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			repair.Dir = cfg.StoreDir()
			repair.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			report, err := repair.Run()
			for _, damage := range report.Damage {
				fmt.Fprintln(cmd.OutOrStdout(), damage)
			}
			if err != nil {
				return err
			}
			report.Replica = report.Replica || cfg.Cluster.Enabled()
			return printOutcome(cmd.OutOrStdout(), repair.Dir, report)
		},
	}
	s.addFlags(cmd)
	cmd.Flags().BoolVar(&repair.AcceptLoss, "accept-loss", false, "replace a damaged store with what can be read of it")
	return cmd
}

// printOutcome returns an error if the store is still damaged.
func printOutcome(out io.Writer, dir string, report history.Report) error {
	if len(report.Damage) == 0 {
		fmt.Fprintf(out, "No damage was found in %s, and nothing was changed.\n", dir)
		if report.Partial {
			fmt.Fprintln(out, "The store has no inventory of its files, as after a run of release 1, so a cut in its newest log would not show.")
		}
		return nil
	}
	kept := fmt.Sprintf("%d messages of history and %d snapshots, and goes on after seq %d", report.Messages, report.Snapshots, report.Head)
	if report.Original == "" {
		fmt.Fprintf(out, "A repair keeps %s. Snapshots, consumers and revocations may be among what is lost.\n", kept)
	} else {
		fmt.Fprintf(out, "The repaired store has %s. The damaged one is now %s.\n", kept, report.Original)
		fmt.Fprintln(out, "Every client will resync. Check the snapshots and the consumers, and repeat the revocations that are missing.")
	}
	if report.Replica {
		fmt.Fprintln(out, "A repaired store cannot rejoin its cluster. If another node has the data, move this store aside and start the node.")
		fmt.Fprintln(out, "If none has, repair it, and then follow \"Start a new stream\" in the manual's guide to recovering a cluster.")
	}
	if report.Original == "" {
		return errors.New("the store is damaged, and nothing was changed; restore a backup, rejoin the cluster, or add --accept-loss")
	}
	return nil
}
