//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/bench/internal/report"
)

var failoverWorkload = workload{
	name:    "failover",
	summary: "the time until SDK subscribers are live again when their node is killed",
	describe: func(o options) string {
		return fmt.Sprintf("from the kill of their node until %d SDK subscribers are live again, at %d messages a second", o.clients, steadyRate)
	},
	metrics:    []report.Metric{latencyP50, latencyP99},
	contenders: []contender{{name: "three nodes", on: cluster(3, nodeJS), apply: failover}},
}

// failover kills the node of all the subscribers while another node takes publishes.
func failover(ctx context.Context, opts options, t target) (report.Run, error) {
	clients, err := startSDKClients(t, opts.clients)
	if err != nil {
		return report.Run{}, err
	}
	defer clients.close()
	if err := clients.expect(ctx, "live"); err != nil {
		return report.Run{}, err
	}

	var times []time.Duration
	sent, _, err := publishThrough(ctx, t.others[0].addr, func(ctx context.Context) error {
		killed := time.Now()
		t.kill()
		for range opts.clients {
			if err := clients.expect(ctx, "back"); err != nil {
				return err
			}
			times = append(times, time.Since(killed))
		}
		return nil
	})
	if err == nil {
		_, err = fmt.Fprintln(clients.input, sent)
	}
	if err == nil {
		err = clients.expect(ctx, "complete")
	}
	if err != nil {
		return report.Run{}, err
	}
	return report.Run{Figures: figures{
		latencyP50: percentile(times, 50).Seconds() * 1e3,
		latencyP99: percentile(times, 99).Seconds() * 1e3,
	}}, nil
}

// percentile returns the least value that p percent of them, or more, do not exceed.
func percentile(values []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

// sdkClients is a running failover.js, which describes its lines.
type sdkClients struct {
	input, output *os.File
	lines         *bufio.Scanner
}

// startSDKClients starts n subscribers on the target's own node. The caller must close them.
func startSDKClients(t target, n int) (*sdkClients, error) {
	cmd := t.site.command(nodeJS, "failover.js", strconv.Itoa(n), steadySubject, "http://"+t.addr)
	for _, other := range t.others {
		cmd.Args = append(cmd.Args, "http://"+other.addr)
	}
	cmd.Env = nil // A version manager's node needs the caller's.

	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		_ = input.Close()
		return nil, err
	}
	defer stdout.Close()
	cmd.Stdin, cmd.Stdout = stdin, stdout

	c := &sdkClients{input: input, output: output, lines: bufio.NewScanner(output)}
	if _, err := t.site.start("failover.js", cmd, t.site.cores.load); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *sdkClients) expect(ctx context.Context, want string) error {
	defer context.AfterFunc(ctx, c.close)()
	if !c.lines.Scan() {
		return fmt.Errorf("wait until the SDK clients are %s: %w", want, cmp.Or(context.Cause(ctx), c.lines.Err(), io.EOF))
	}
	if got := c.lines.Text(); got != want {
		return fmt.Errorf("the SDK clients should be %s, but: %s", want, got)
	}
	return nil
}

func (c *sdkClients) close() {
	_ = c.input.Close() // Nothing is buffered.
	_ = c.output.Close()
}
