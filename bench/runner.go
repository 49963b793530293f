//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/tidegate/tidegate/bench/internal/report"
)

// patience is what a run may take, beyond its workload's own time, to start
// the servers, connect and deliver the last messages.
const patience = time.Minute

// A runner runs workloads, each time on fresh servers.
type runner struct {
	opts        options
	dir         string // for executables and data directories
	cores       placement
	executables map[string]string // by program
}

// newRunner installs in dir what the chosen workloads and servers need.
func newRunner(ctx context.Context, opts options, dir string, cores placement) (*runner, error) {
	r := &runner{opts: opts, dir: dir, cores: cores, executables: make(map[string]string)}
	var needed []program
	for _, w := range opts.workloads {
		for _, c := range r.contenders(w) {
			needed = append(append(needed, c.on.server), c.on.helpers...)
		}
	}
	for _, p := range needed {
		if r.executables[p.name] != "" {
			continue
		}
		executable, err := p.install(ctx, opts, dir)
		if err != nil {
			return nil, fmt.Errorf("install %s: %w", p, err)
		}
		r.executables[p.name] = executable
	}
	return r, nil
}

// contenders returns those of w that were chosen, by their server and their name.
func (r *runner) contenders(w workload) []contender {
	return slices.DeleteFunc(slices.Clone(w.contenders), func(c contender) bool {
		return !slices.Contains(names(r.opts.servers), c.on.server.name) || !r.opts.rows.MatchString(w.name+"/"+c.name)
	})
}

// compare runs the contenders of w in turn, round after round. A failed run is
// part of the table; the only error is the end of ctx.
func (r *runner) compare(ctx context.Context, w workload) (report.Table, error) {
	table := report.Table{Title: w.name + ": " + w.describe(r.opts), Metrics: w.metrics}
	contenders := r.contenders(w)
	for _, c := range contenders {
		table.Rows = append(table.Rows, report.Row{Name: c.name, Ours: c.on.server.name == tidegate.name, Baseline: c.baseline})
	}
	for round := range r.opts.runs {
		for i, c := range contenders {
			log.Printf("%s, run %d of %d: %s", w, round+1, r.opts.runs, c.name)
			run, err := r.measure(ctx, c.on, c.apply, w.long)
			if ctx.Err() != nil {
				return table, context.Cause(ctx)
			}
			run.Err = err
			table.Rows[i].Runs = append(table.Rows[i].Runs, run)
		}
	}
	return table, nil
}

// measure starts a setup, applies a load to it and removes all trace of it.
func (r *runner) measure(ctx context.Context, on setup, apply loadFunc, longer time.Duration) (run report.Run, err error) {
	limit := 2*r.opts.duration + patience + longer
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v", limit))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	dir, err := os.MkdirTemp(r.dir, "run-")
	if err != nil {
		return run, err
	}
	defer os.RemoveAll(dir)
	s := &site{dir: dir, cores: r.cores, executables: r.executables, abort: abort}
	if on.server.name == tidegate.name {
		s.profiler = profiler{path: r.opts.profile, duration: r.opts.duration}
	}
	defer func() { s.close(err != nil) }()

	t, err := on.start(ctx, s)
	if err != nil {
		return run, err
	}
	t.site = s
	return apply(ctx, r.opts, t)
}
