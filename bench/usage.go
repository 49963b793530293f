//go:build linux

package main

import (
	"errors"
	"os"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

// busyPercent is the share of a core from which it counts as full.
const busyPercent = 90

// usage is the time on the wall and on the CPU that some work took.
type usage struct {
	elapsed, server, replicas, load time.Duration
}

// meter returns what the target and this process used while work ran.
func meter(t target, work func() error) (usage, error) {
	start := time.Now()
	var failure error
	cpu := func(pid int) time.Duration {
		used, err := host.CPUTime(pid)
		failure = errors.Join(failure, err)
		return used
	}
	read := func() usage {
		u := usage{elapsed: time.Since(start), server: cpu(t.pid), load: cpu(os.Getpid())}
		for _, p := range t.replicas {
			u.replicas += cpu(p.pid)
		}
		return u
	}

	saveProfile := t.site.profiler.start(t)
	before := read()
	if err := work(); err != nil {
		return usage{}, err
	}
	after := read()
	return usage{
		elapsed:  after.elapsed - before.elapsed,
		server:   after.server - before.server,
		replicas: after.replicas - before.replicas,
		load:     after.load - before.load,
	}, errors.Join(failure, saveProfile())
}

// percent returns cpu as a share of one core.
func (u usage) percent(cpu time.Duration) float64 {
	return 100 * cpu.Seconds() / u.elapsed.Seconds()
}

// report returns a run with the given figures and the shares of CPU.
func (u usage) report(f figures) report.Run {
	f[serverCPU], f[replicaCPU], f[loadCPU] = u.percent(u.server), u.percent(u.replicas), u.percent(u.load)
	run := report.Run{Figures: f}
	// A full load core alone means little: with time to spare, the generator
	// spends it on smaller reads.
	if f[loadCPU] >= busyPercent && f[serverCPU] < busyPercent {
		run.Remarks = []string{"the load's core was full and the server's was not, so the server may be able to do better"}
	}
	return run
}

// throughput reports work that consisted of so many messages.
func (u usage) throughput(messages int64) report.Run {
	rate := float64(messages) / u.elapsed.Seconds()
	return u.report(figures{
		messageRate: rate,
		dataRate:    rate * load.DataBytes / 1e6,
		messageCPU:  u.server.Seconds() * 1e6 / float64(messages),
	})
}
