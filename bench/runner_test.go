//go:build linux

package main

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

// fixedCount is the pace of so many messages from each publisher.
type fixedCount int

func (fixedCount) begin(time.Time)                             {}
func (fixedCount) observe(load.Stamp, time.Time)               {}
func (n fixedCount) turn(_ context.Context, s load.Stamp) bool { return s.Counter < int(n) }

func TestAgainstThePlainPeer(t *testing.T) {
	const line = "-servers plain -runs 2 -duration 20ms -subscribers 5 -publishers 3 -window 4 -connections 50"
	opts, err := parseOptions(strings.Fields(line), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	cores, err := host.Cores()
	if err != nil {
		t.Fatal(err)
	}
	r, err := newRunner(t.Context(), opts, t.TempDir(), cores[0])
	if err != nil {
		t.Fatal(err)
	}
	plain := opts.servers[0]

	// withPlain runs f against a fresh server.
	withPlain := func(t *testing.T, qos string, f func(context.Context, target) error) error {
		_, err := r.measure(t.Context(), func(ctx context.Context, _ options, server target) (report.Run, error) {
			return report.Run{}, f(ctx, server)
		}, contender{server: plain, qos: qos})
		return err
	}

	t.Run("every subscriber gets every message", func(t *testing.T) {
		var got tickerResult
		err := withPlain(t, "standard", func(ctx context.Context, server target) (err error) {
			got, err = ticker(ctx, opts, server, fixedCount(100))
			return err
		})
		if err != nil || got.messages != 300 || got.deliveries != 1500 {
			t.Errorf("got %d messages, %d deliveries, error %v; want 300 and 1500", got.messages, got.deliveries, err)
		}
	})

	t.Run("a refused publish fails the run", func(t *testing.T) {
		err := withPlain(t, "guaranteed", func(ctx context.Context, server target) error {
			_, err := ticker(ctx, opts, server, fixedCount(1))
			return err
		})
		if err == nil || !strings.Contains(err.Error(), "no store") {
			t.Errorf("got error %v, want the server's refusal", err)
		}
	})

	t.Run("the server is pinned", func(t *testing.T) {
		var set unix.CPUSet
		err := withPlain(t, "standard", func(_ context.Context, server target) error {
			return unix.SchedGetaffinity(server.pid, &set)
		})
		if err != nil || set.Count() != 1 || !set.IsSet(cores[0]) {
			t.Errorf("the server may use %d cores, error %v; want core %d alone", set.Count(), err, cores[0])
		}
	})

	for _, w := range workloads {
		t.Run(w.name+" fills its table", func(t *testing.T) {
			table, err := r.compare(t.Context(), w)
			if err != nil || table.Failed() || len(table.Rows) != 1 || len(table.Rows[0].Runs) != opts.runs {
				t.Fatalf("error %v, table:\n%s", err, table.Markdown())
			}
			for _, m := range w.metrics {
				if _, ok := table.Rows[0].Runs[0].Figures[m]; !ok {
					t.Errorf("no figure for %q", m.Name)
				}
			}
		})
	}
}
