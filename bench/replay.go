//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

var (
	everythingTime = report.Metric{Name: "Everything, s", Compared: true}
	sparseCPU      = report.Metric{Name: "Sparse wildcard, CPU ms", Compared: true}
	sparseHTTPCPU  = report.Metric{Name: "The same by HTTP, CPU ms", Compared: true}
	namedTime      = report.Metric{Name: "1,000 named, s", Compared: true}
	namedShare     = report.Metric{Name: "Named ÷ everything"}
)

const (
	largeHistory, smallHistory = "200,000 subjects", "20,000 subjects"

	replayBytes = 384 // with which even the small history is more than Pebble's cache holds
	wildcards   = 5   // of which the CPU is the mean, since one is over too soon to measure
)

var replayWorkload = workload{
	name:    "replay",
	summary: "how replays from an old cursor grow with history; only when named",
	describe: func(options) string {
		return fmt.Sprintf("ten guaranteed messages of %d bytes a subject, then a restart and replays; a sparse wildcard selects 1 %%", replayBytes)
	},
	metrics: []report.Metric{everythingTime, sparseCPU, sparseHTTPCPU, namedTime, namedShare},
	goals: []goal{
		{ours: largeHistory, peer: smallHistory, metric: everythingTime, atMost: 12},
		{ours: largeHistory, peer: smallHistory, metric: sparseCPU, atMost: 12},
		{ours: largeHistory, metric: namedShare, atMost: 1.5, absolute: true},
		{ours: smallHistory, metric: namedShare, atMost: 1.5, absolute: true},
	},
	long: 5 * time.Minute,
	contenders: []contender{
		{name: largeHistory, on: oneNode, apply: fillAndReplay(200_000)},
		{name: smallHistory, on: oneNode, apply: fillAndReplay(20_000), baseline: true},
	},
}

func fillAndReplay(subjects int) loadFunc {
	return func(ctx context.Context, _ options, t target) (run report.Run, _ error) {
		all, err := fillHistory(ctx, t, subjects)
		if err != nil {
			return run, err
		}
		// After a restart no message is in memory, where a far larger part of the small history would be.
		if t.process, err = t.site.restart(ctx, t.process); err != nil {
			return run, err
		}
		if err := awaitQuiet(ctx, t); err != nil {
			return run, err
		}
		admin := t.admin()
		defer admin.Close()
		subscribe := func(r load.Replay) error { return r.Subscribe(ctx, t.addr) }
		get := func(r load.Replay) error { return r.Get(ctx, admin) }

		measure := func(read func(load.Replay) error, replays ...load.Replay) (used usage) {
			if err == nil {
				used, err = meter(t, func() (err error) {
					for i := 0; i < len(replays) && err == nil; i++ {
						err = read(replays[i])
					}
					return err
				})
			}
			return used
		}
		everything := measure(subscribe, all)
		sparse := measure(subscribe, sparseReplays(all, 7)...)
		sparseHTTP := measure(get, sparseReplays(all, 17)...)
		named := measure(subscribe, namedReplay(all))

		return report.Run{Figures: figures{
			everythingTime: everything.elapsed.Seconds(),
			sparseCPU:      sparse.server.Seconds() * 1e3 / wildcards,
			sparseHTTPCPU:  sparseHTTP.server.Seconds() * 1e3 / wildcards,
			namedTime:      named.elapsed.Seconds(),
			namedShare:     named.elapsed.Seconds() / everything.elapsed.Seconds(),
		}}, err
	}
}

// fillHistory gives each subject ten messages, spread over all of history, and returns the replay of everything.
func fillHistory(ctx context.Context, t target, subjects int) (all load.Replay, err error) {
	const senders = 4
	all = load.Replay{
		Of:       load.Batch{Size: 1000, Subject: "/d", Subjects: subjects, Nested: true, Apart: subjects / senders, QoS: guaranteed, Bytes: replayBytes},
		Patterns: []string{"/d/**"},
		Selects:  func(int) bool { return true },
	}
	admin := t.admin()
	defer admin.Close()
	if all.Cursor, err = admin.Cursor(ctx, all.Patterns[0]); err != nil {
		return all, err
	}
	connected, err := connect(ctx, t.reach(), senders, all.Of)
	if err != nil {
		return all, err
	}
	defer connected.close()
	err = connected.publish(ctx, fixedCount(10*subjects/senders))
	all.Sent = connected.sent()
	return all, err
}

// sparseReplays returns those of /d/*/7/* and the like. Each selects every hundredth message.
func sparseReplays(all load.Replay, first int) (replays []load.Replay) {
	for i := range wildcards {
		r, kind := all, first+i*100/wildcards
		r.Patterns = []string{fmt.Sprintf("/d/*/%d/*", kind)}
		r.Selects = func(number int) bool { return number%100 == kind }
		replays = append(replays, r)
	}
	return replays
}

// namedReplay returns that of 1,000 subjects, evenly from among all.
func namedReplay(all load.Replay) load.Replay {
	r, step := all, all.Of.Subjects/1000
	r.Patterns, r.Selects = nil, func(number int) bool { return number%step == 0 }
	for number := 0; number < all.Of.Subjects; number += step {
		r.Patterns = append(r.Patterns, all.Of.Name(number))
	}
	return r
}

// awaitQuiet waits for the end of the compactions that a load has left behind.
func awaitQuiet(ctx context.Context, t target) error {
	t.site = new(site) // which takes no profile
	for {
		used, err := meter(t, func() error { return sleep(ctx, 300*time.Millisecond) })
		if err != nil || used.percent(used.server) < 5 {
			return err
		}
	}
}
