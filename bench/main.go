//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/report"
)

func main() {
	log.SetFlags(0)
	opts, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err == nil {
		err = run(opts)
	}
	if err != nil {
		log.Fatalf("bench: %v", err)
	}
}

func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	cores, err := host.Cores()
	if err != nil {
		return err
	}
	if len(cores) < 2 {
		return errors.New("only one core is available: the server and the load need one each")
	}
	places := place(cores)

	dir, err := os.MkdirTemp("", "tidegate-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	r, err := newRunner(ctx, opts, dir, places)
	if err != nil {
		return err
	}
	if err := host.PinSelf(places.load); err != nil {
		return err
	}

	fmt.Printf("%s.\n%s. Runs: %d; cells are median (lowest–highest).\n", host.Describe(), places, opts.runs)
	if host.InMemory(dir) {
		fmt.Println("The data directory is in memory, which flatters guaranteed messages: set TMPDIR to a disk.")
	}
	var failure error
	var verdicts strings.Builder
	var panels []report.Panel
	for _, w := range opts.workloads {
		table, err := r.compare(ctx, w)
		if err != nil {
			return err
		}
		if len(table.Rows) == 0 {
			log.Printf("%s: skipped, since -servers and -rows leave none of its rows", w)
			continue
		}
		fmt.Print("\n", table.Markdown())
		for _, g := range w.goals {
			verdicts.WriteString(g.verdict(w.name, table))
		}
		if len(w.goals) > 0 && table.HasPeer() {
			panels = append(panels, report.Panel{Name: w.name, Table: table, Metric: w.goals[0].metric})
		}
		if table.Failed() {
			failure = errors.New("some runs failed: see the notes under the tables")
		}
	}
	if verdicts.Len() > 0 {
		fmt.Print("\n", goalsHeading, &verdicts)
	}
	if opts.chart != "" {
		failure = errors.Join(failure, os.WriteFile(opts.chart, report.Chart(panels), 0o644))
	}
	return failure
}
