package cli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/cluster"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/cli/display"
)

func newCluster() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cluster",
		Short:   "Look at a cluster, or repair it",
		Example: "  tidegate cluster status --config tidegate.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newClusterStatus(), newClusterRemove(), newClusterReset())
	return cmd
}

func newClusterStatus() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the nodes, with their state, connections and lag",
		Long: `List the members, and the other nodes that one node has heard from. It answers even when it
is not ready. LEVEL is the highest feature level that a node can follow.
In a pipe each node is a line of JSON.`,
		Example: `  tidegate cluster status --config tidegate.yaml
  tidegate cluster status --url https://push.example.com --token "$ADMIN_TOKEN"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, out, err := t.open(cmd, grant.Grant{Admin: true})
			if err != nil {
				return err
			}
			nodes, err := server.Admin().Nodes(cmd.Context())
			if err != nil {
				return err
			}
			return out.Nodes(nodes)
		},
	}
	t.addFlags(cmd)
	return cmd
}

func newClusterRemove() *cobra.Command {
	var t target
	var force bool
	cmd := &cobra.Command{
		Use:   "remove ADDRESS...",
		Short: "Remove members that are gone for good",
		Long: `Remove stopped members, by their address or node in "tidegate cluster status". Until then, the
cluster keeps whatever their settings would keep, and waits for them before it moves to a new
feature level. A removed node that starts again becomes a member again.`,
		Example: "  tidegate cluster remove push-3:8080 --config tidegate.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			server, _, err := t.open(cmd, grant.Grant{Admin: true})
			if err != nil {
				return err
			}
			for _, name := range names {
				if err := server.Admin().RemoveNode(cmd.Context(), name, force); err != nil {
					return err
				}
				server.Notify("removed " + name)
			}
			return nil
		},
	}
	t.addFlags(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "remove a member whose settings keep more than the others', and let that data go")
	return cmd
}

func newClusterReset() *cobra.Command {
	var s settings
	var force bool
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Start a new stream from this node's data",
		Long: `Replace the cluster's stream with one that goes on from this node's store. It is the way
back when the stream is lost or no node can follow it.

Find the node with the highest seq with "tidegate cluster status", stop it, run this with
its configuration, and start it. Any node that differs takes a checkpoint by itself.`,
		Example: "  tidegate cluster reset --config tidegate.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			if !cfg.Cluster.Enabled() {
				return errors.New("cluster.peers and cluster.nats_urls are empty; give the node's configuration with --config")
			}
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			seq, err := cluster.Reset(cmd.Context(), cfg, force, log)
			if err != nil {
				return err
			}
			display.New(cmd.ErrOrStderr(), false).Status(fmt.Sprintf("the new stream goes on after seq %d; start this node now", seq))
			return nil
		},
	}
	s.addFlags(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "delete a stream that exists, and go on even if another node is further ahead")
	return cmd
}
