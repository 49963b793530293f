//go:build unix

// Command try is `make cluster`: three NATS servers and three nodes on loopback, until Ctrl-C.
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

	fmt.Println("Building Tidegate and the NATS server, which takes a minute the first time.")
	programs, err := rig.Build(ctx, dir)
	if err != nil {
		return err
	}
	r := rig.New(programs, dir)
	defer r.Close()

	c := cluster{program: programs.Tidegate}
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
	servers rig.NATS
	nodes   []*rig.Node
}

func (c *cluster) start(ctx context.Context, r *rig.Rig, port int) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	secret := rand.Text() + rand.Text()
	if c.token, err = rig.Token(secret, "you", map[string]any{"admin": true}); err != nil {
		return err
	}
	if c.servers, err = r.StartNATS(ctx, rig.NATSOptions{}); err != nil {
		return err
	}
	for i := range 3 {
		n, err := r.AddNode(c.servers, rig.Settings{
			"listen":                    fmt.Sprint("127.0.0.1:", port+i),
			"auth.secret":               secret,
			"cluster.nats_urls":         c.servers.URLs(),
			"cluster.nats_monitor_urls": c.servers.MonitorURLs(),
			"cluster.max_bytes":         "256MiB",
		})
		if err != nil {
			return fmt.Errorf("%w; choose other ports with make cluster PORT=9081", err)
		}
		// One node drives the fleet, and all must let a browser without a token watch it.
		if i == 0 {
			n.Flags = []string{"--demo"}
		} else {
			n.Settings["auth.anonymous.subscribe"], n.Settings["auth.anonymous.publish"] = []string{demoSubjects, demoOrders}, []string{demoSubjects}
		}
		if err := n.Start(); err != nil {
			return err
		}
		if err := n.AwaitReady(ctx); err != nil {
			return err
		}
		c.nodes = append(c.nodes, n)
	}
	return nil
}

const demoSubjects, demoOrders = "/demo/**", "/demo-orders/*"

func (c *cluster) describe() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, n := range c.nodes {
		fmt.Fprintf(table, "  %s\t%s\tpid %d\t%s\n", n.Name, n.URL, n.PID(), n.LogFile())
	}
	for _, s := range c.servers {
		fmt.Fprintf(table, "  %s\tnats://%s\tpid %d\t%s\n", s.Name, s.Addr, s.PID(), s.LogFile())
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
	starts := map[*rig.Process]func() error{}
	for _, n := range c.nodes {
		starts[&n.Process] = n.Start
	}
	for _, s := range c.servers {
		starts[&s.Process] = s.Start
	}
	group, ctx := errgroup.WithContext(ctx)
	for p, start := range starts {
		group.Go(func() error { return keepRunning(ctx, p, start) })
	}
	return group.Wait()
}

func keepRunning(ctx context.Context, p *rig.Process, start func() error) error {
	for {
		if _, err := p.Wait(ctx); err != nil {
			return err
		}
		fmt.Println(p.Name, "has ended")
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(downtime):
		}
		if err := start(); err != nil {
			return err
		}
		fmt.Println(p.Name, "runs again, as pid", p.PID())
	}
}
