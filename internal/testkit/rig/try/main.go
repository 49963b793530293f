//go:build unix

// Command try is `make cluster`: three nodes on loopback, until Ctrl-C.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func main() {
	port := flag.Int("port", 8081, "the first of the nodes' three ports")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *port)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, port int) error {
	dir, err := os.MkdirTemp("", "tidegate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Println("Building Tidegate, which takes minutes the first time.")
	program, err := rig.BuildTidegate(ctx, dir)
	if err != nil {
		return err
	}
	r := rig.New(rig.Programs{Tidegate: program}, dir)
	defer r.Close()

	c := cluster{program: program}
	if err := c.start(ctx, r, port); err != nil {
		return err
	}
	if err := c.describe(); err != nil {
		return err
	}
	return c.supervise(ctx)
}

type cluster struct {
	program string
	token   string
	nodes   rig.Nodes
}

func (c *cluster) start(ctx context.Context, r *rig.Rig, port int) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	secret := rand.Text() + rand.Text()
	if c.token, err = rig.Token(secret, "you", map[string]any{"admin": true}); err != nil {
		return err
	}
	if c.nodes, err = r.AddEmbedded(3, rig.Settings{"auth.secret": secret, "cluster.advertise": "", "cluster.max_bytes": "256MiB"}); err != nil {
		return err
	}
	for i, n := range c.nodes {
		if err := n.ListenAt(fmt.Sprint("127.0.0.1:", port+i)); err != nil {
			return fmt.Errorf("%w; choose other ports with make cluster PORT=9081", err)
		}
		// One node drives the fleet, and all must let a browser without a token watch it.
		if i == 0 {
			n.Flags = []string{"--demo"}
		} else {
			n.Settings["auth.anonymous.subscribe"], n.Settings["auth.anonymous.publish"] = []string{demoSubjects, demoOrders}, []string{demoSubjects}
		}
	}
	return c.nodes.Start(ctx)
}

const demoSubjects, demoOrders = "/demo/**", "/demo-orders/*"

func (c *cluster) describe() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, n := range c.nodes {
		fmt.Fprintf(table, "  %s\t%s\tpid %d\t%s\n", n.Name, n.URL, n.PID(), n.LogFile())
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Printf(`
Open any node in a browser; %[1]s runs the demo. Or, in other terminals:

  export TIDEGATE_TOKEN=%[2]s
  alias tidegate=%[3]s

  tidegate sub --url %[4]s '/try/**'
  kill -9 %[5]d
  tidegate pub --url %[6]s /try/hello '"published while you were away"'
  tidegate cluster status --url %[6]s

Whatever you kill starts again after %[7]v. Ctrl-C stops everything and removes its data.
`, c.nodes[0].Name, c.token, c.program, c.nodes[2].URL, c.nodes[2].PID(), c.nodes[1].URL, downtime)
	return err
}

// downtime is long enough to watch the cluster do without a process.
const downtime = 15 * time.Second

// supervise restarts the processes that end, until ctx does.
func (c *cluster) supervise(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range c.nodes {
		group.Go(func() error { return keepRunning(ctx, n) })
	}
	return group.Wait()
}

func keepRunning(ctx context.Context, n *rig.Node) error {
	for {
		if _, err := n.Wait(ctx); err != nil {
			return err
		}
		fmt.Println(n.Name, "has ended")
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(downtime):
		}
		if err := n.Start(); err != nil {
			return err
		}
		fmt.Println(n.Name, "runs again, as pid", n.PID())
	}
}
