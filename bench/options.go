//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

// options is the command line.
type options struct {
	workloads []workload
	servers   []program
	rows      *regexp.Regexp
	tidegate  string // a prebuilt binary, or empty
	runs      int
	chart     string
	profile   string

	duration    time.Duration
	overload    time.Duration
	senders     int
	publishers  int
	window      int
	connections int
	clients     int
	backlog     int
	workers     int
	consumers   int
	records     int
}

// parseOptions returns flag.ErrHelp if it was asked to write the help.
func parseOptions(args []string, help io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	serverNames := flags.String("servers", strings.Join(names(servers), ","), "comma-separated `names` of the servers to measure")
	rows := flags.String("rows", "", "measure only the rows for which workload/row matches this `regexp`")
	flags.StringVar(&o.profile, "profile", "", "`path` for a CPU profile of the last row of Tidegate, which must be without TLS")
	flags.StringVar(&o.tidegate, "tidegate", "", "`path` of a Tidegate binary to measure instead of building one")
	flags.IntVar(&o.runs, "runs", 3, "runs of each workload on each server")
	flags.DurationVar(&o.duration, "duration", 4*time.Second, "how long a run publishes or idles")
	flags.DurationVar(&o.overload, "overload", time.Minute, "overload: how long too much is offered")
	flags.StringVar(&o.chart, "chart", "", "`path` of an SVG chart to write")
	flags.IntVar(&o.senders, "senders", 64, "connections that publish single messages")
	flags.IntVar(&o.publishers, "publishers", 8, "connections that publish batches")
	flags.IntVar(&o.window, "window", 1000, "ticker: messages by which publishing may lead the slowest subscriber")
	flags.IntVar(&o.connections, "connections", 10000, "idle and storm: connections")
	flags.IntVar(&o.clients, "clients", 200, "failover: SDK clients")
	flags.IntVar(&o.backlog, "backlog", 300000, "consume: messages that wait, rounded up to whole batches")
	flags.IntVar(&o.workers, "workers", 4, "consume: connections that share the consumer")
	flags.IntVar(&o.consumers, "consumers", 10000, "idle-consumers: consumers")
	flags.IntVar(&o.records, "records", 500000, "kafka: messages, rounded up to whole batches")

	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		writeHelp(help, flags)
		return o, err
	}
	if err != nil {
		return o, fmt.Errorf("%w; -h lists the flags", err)
	}
	if o.servers, err = choose("server", servers, strings.Split(*serverNames, ",")); err != nil {
		return o, err
	}
	if o.rows, err = regexp.Compile(*rows); err != nil {
		return o, fmt.Errorf("-rows: %w", err)
	}
	if o.workloads, err = choose("workload", workloads, flags.Args()); err != nil {
		return o, err
	}
	if flags.NArg() == 0 {
		o.workloads = slices.DeleteFunc(slices.Clone(o.workloads), func(w workload) bool { return w.long > 0 })
	}
	return o, o.validate()
}

func (o options) validate() error {
	for name, value := range map[string]int64{
		"runs": int64(o.runs), "duration": int64(o.duration), "senders": int64(o.senders),
		"publishers": int64(o.publishers), "window": int64(o.window), "connections": int64(o.connections),
		"clients": int64(o.clients), "backlog": int64(o.backlog), "workers": int64(o.workers), "consumers": int64(o.consumers),
		"records": int64(o.records), "overload": int64(o.overload),
	} {
		if value <= 0 {
			return fmt.Errorf("-%s must be greater than zero", name)
		}
	}
	return nil
}

func writeHelp(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprint(w, "Usage: go run . [flags] [workload...]\n\nWorkloads (default: all):\n")
	for _, workload := range workloads {
		fmt.Fprintf(w, "  %-24s %s\n", workload.name, workload.summary)
	}
	fmt.Fprint(w, "\nFlags:\n")
	flags.SetOutput(w)
	flags.PrintDefaults()
}

// choose returns the items with the wanted names, or all if none is wanted.
func choose[T fmt.Stringer](kind string, all []T, wanted []string) ([]T, error) {
	if len(wanted) == 0 {
		return all, nil
	}
	known := names(all)
	var chosen []T
	for _, name := range wanted {
		i := slices.Index(known, name)
		switch {
		case strings.HasPrefix(name, "-"):
			return nil, fmt.Errorf("%q is not a %s: flags go before the workloads", name, kind)
		case i < 0:
			return nil, fmt.Errorf("unknown %s %q: choose from %s", kind, name, strings.Join(known, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func names[T fmt.Stringer](items []T) []string {
	var names []string
	for _, item := range items {
		names = append(names, item.String())
	}
	return names
}
