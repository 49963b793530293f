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
	"syscall"

	"github.com/tidegate/tidegate/bench/internal/host"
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
	// Neighbouring numbers are often two threads of one physical core.
	serverCore, loadCore := cores[0], cores[len(cores)-1]

	dir, err := os.MkdirTemp("", "tidegate-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	r, err := newRunner(ctx, opts, dir, serverCore)
	if err != nil {
		return err
	}
	if err := host.PinSelf(loadCore); err != nil {
		return err
	}

	fmt.Printf("%s.\nServer on core %d, load on core %d. Runs: %d; cells are median (lowest–highest).\n",
		host.Describe(), serverCore, loadCore, opts.runs)
	if host.InMemory(dir) {
		fmt.Println("The data directory is in memory, which flatters guaranteed messages: set TMPDIR to a disk.")
	}
	var failure error
	for _, w := range opts.workloads {
		table, err := r.compare(ctx, w)
		if err != nil {
			return err
		}
		fmt.Print("\n", table.Markdown())
		if table.Failed() {
			failure = errors.New("some runs failed: see the notes under the tables")
		}
	}
	return failure
}
