//go:build linux

package main

import (
	"errors"
	"os"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
)

// usage is the time on the wall and on the CPU that some work took.
type usage struct {
	elapsed, server, load time.Duration
}

// meter returns what the server and this process used while work ran.
func meter(serverPID int, work func() error) (usage, error) {
	start := time.Now()
	read := func() (usage, error) {
		server, serverErr := host.CPUTime(serverPID)
		load, loadErr := host.CPUTime(os.Getpid())
		return usage{time.Since(start), server, load}, errors.Join(serverErr, loadErr)
	}

	before, err := read()
	if err != nil {
		return usage{}, err
	}
	if err := work(); err != nil {
		return usage{}, err
	}
	after, err := read()
	return usage{after.elapsed - before.elapsed, after.server - before.server, after.load - before.load}, err
}

// percent returns cpu as a share of one core.
func (u usage) percent(cpu time.Duration) float64 {
	return 100 * cpu.Seconds() / u.elapsed.Seconds()
}
