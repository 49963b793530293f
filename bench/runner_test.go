//go:build linux

package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

func TestAgainstThePeers(t *testing.T) {
	const line = "-servers plain,bun,centrifuge -runs 1 -duration 20ms -senders 3 -window 4 -connections 50 ticker"
	opts, err := parseOptions(strings.Fields(line), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	cores, err := host.Cores()
	if err != nil {
		t.Fatal(err)
	}
	r, err := newRunner(t.Context(), opts, t.TempDir(), place(cores))
	if err != nil {
		t.Fatal(err)
	}

	few := fanOut{subscribers: 5, of: ticker.of}

	// withPlain runs f against a fresh server.
	withPlain := func(t *testing.T, f func(context.Context, target) error) error {
		_, err := r.measure(t.Context(), plainPeer, func(ctx context.Context, _ options, server target) (report.Run, error) {
			return report.Run{}, f(ctx, server)
		}, 0)
		return err
	}

	t.Run("every subscriber gets every message", func(t *testing.T) {
		var got fanOutResult
		err := withPlain(t, func(ctx context.Context, server target) (err error) {
			got, err = few.run(ctx, server, fixedCount(100), opts.senders, opts.window)
			return err
		})
		if err != nil || got.messages != 300 || got.deliveries != 1500 {
			t.Errorf("got %d messages, %d deliveries, error %v; want 300 and 1500", got.messages, got.deliveries, err)
		}
	})

	t.Run("a refused publish fails the run", func(t *testing.T) {
		err := withPlain(t, func(ctx context.Context, server target) error {
			durable := few
			durable.of.QoS = guaranteed
			_, err := durable.run(ctx, server, fixedCount(1), 1, 1)
			return err
		})
		if err == nil || !strings.Contains(err.Error(), "no store") {
			t.Errorf("got error %v, want the server's refusal", err)
		}
	})

	t.Run("the server is pinned", func(t *testing.T) {
		var set unix.CPUSet
		err := withPlain(t, func(_ context.Context, server target) error {
			return unix.SchedGetaffinity(server.pid, &set)
		})
		if err != nil || set.Count() != 1 || !set.IsSet(cores[0]) {
			t.Errorf("the server may use %d cores, error %v; want core %d alone", set.Count(), err, cores[0])
		}
	})

	t.Run("only a server that ends by itself fails the run", func(t *testing.T) {
		err := withPlain(t, func(ctx context.Context, server target) error {
			server.kill()
			return context.Cause(ctx)
		})
		if err != nil {
			t.Errorf("after a kill that the load intended: %v", err)
		}
		err = withPlain(t, func(ctx context.Context, server target) error {
			_ = server.cmd.Process.Kill()
			<-ctx.Done()
			return context.Cause(ctx)
		})
		if err == nil || !strings.Contains(err.Error(), "plain ended") {
			t.Errorf("got error %v, want the server's end", err)
		}
	})

	// Each subscriber checks its own subject's messages, so a wrong dialect fails or waits for ever.
	rooms := fanOut{subscribers: 6, of: load.Batch{Subject: "/rooms", Subjects: 3, Bytes: 512, QoS: standard}, rate: 1000}
	for _, w := range []workload{rooms.workload("rooms", "", besideBun(deliveryCPU, 1)), idleWorkload, stormWorkload} {
		t.Run(w.name+" fills its table", func(t *testing.T) {
			table, err := r.compare(t.Context(), w)
			if err != nil || table.Failed() || len(table.Rows) < 2 {
				t.Fatalf("error %v, table:\n%s", err, table.Markdown())
			}
			for _, m := range w.metrics {
				if _, ok := table.Rows[0].Runs[opts.runs-1].Figures[m]; !ok {
					t.Errorf("no figure for %q", m.Name)
				}
			}
		})
	}
}
