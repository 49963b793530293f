//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/tidegate/tidegate/bench/internal/report"
)

// patience is what a run may take, beyond its workload's own time, to start
// the server, connect and deliver the last messages.
const patience = time.Minute

// A runner runs workloads, each time on a fresh server.
type runner struct {
	opts        options
	dir         string            // for executables and data directories
	core        int               // the servers'
	executables map[string]string // by server
}

// A contender is a server and the QoS at which it is measured: a table's row.
type contender struct {
	name   string
	server server
	qos    string
}

// newRunner installs the chosen servers in dir.
func newRunner(ctx context.Context, opts options, dir string, core int) (*runner, error) {
	r := &runner{opts: opts, dir: dir, core: core, executables: make(map[string]string)}
	for _, s := range opts.servers {
		executable, err := s.install(ctx, opts, dir)
		if err != nil {
			return nil, fmt.Errorf("install %s: %w", s, err)
		}
		r.executables[s.name] = executable
	}
	return r, nil
}

func (r *runner) contenders(w workload) []contender {
	var all []contender
	for _, s := range r.opts.servers {
		all = append(all, contender{s.name, s, "standard"})
		if w.guaranteed && s.stores {
			all = append(all, contender{s.name + ", guaranteed", s, "guaranteed"})
		}
	}
	return all
}

// compare runs w on the contenders in turn, round after round. A failed run is
// part of the table; the only error is the end of ctx.
func (r *runner) compare(ctx context.Context, w workload) (report.Table, error) {
	table := report.Table{Title: w.name + ": " + w.describe(r.opts), Metrics: w.metrics}
	contenders := r.contenders(w)
	for _, c := range contenders {
		table.Rows = append(table.Rows, report.Row{Name: c.name, Peer: c.server.peer})
	}
	for round := range r.opts.runs {
		for i, c := range contenders {
			log.Printf("%s, run %d of %d: %s", w, round+1, r.opts.runs, c.name)
			run, err := r.measure(ctx, w.run, c)
			if ctx.Err() != nil {
				return table, context.Cause(ctx)
			}
			run.Err = err
			table.Rows[i].Runs = append(table.Rows[i].Runs, run)
		}
	}
	return table, nil
}

// measure starts a server, applies a load to it and removes all trace of it.
func (r *runner) measure(ctx context.Context, apply loadFunc, c contender) (run report.Run, err error) {
	limit := 2*r.opts.duration + patience
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v", limit))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	dataDir, err := os.MkdirTemp(r.dir, "data-")
	if err != nil {
		return run, err
	}
	defer os.RemoveAll(dataDir)
	addr, err := freeAddr()
	if err != nil {
		return run, err
	}

	cmd := exec.Command(r.executables[c.server.name], c.server.args(addr, dataDir)...)
	cmd.Env = append([]string{}, c.server.env...) // Never nil, which would inherit ours.
	p, err := startProcess(cmd, r.core, abort)
	if err != nil {
		return run, err
	}
	defer func() {
		if output := p.kill(); err != nil && len(output) > 0 {
			log.Printf("the run failed, and %s wrote:\n%s", c.server, output)
		}
	}()

	if err := awaitReady(ctx, addr); err != nil {
		return run, err
	}
	return apply(ctx, r.opts, target{addr: addr, pid: cmd.Process.Pid, qos: c.qos})
}
