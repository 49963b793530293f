//go:build linux

package main

import (
	"context"
	"os"
	"time"
)

// A profiler takes a CPU profile of a node. One without a path does nothing.
type profiler struct {
	path     string
	duration time.Duration
}

// settings returns what the node's environment needs.
func (p profiler) settings() []string {
	if p.path == "" {
		return nil
	}
	return []string{"TIDEGATE_PPROF=true"}
}

// start begins a profile, and returns what waits for its end and saves it.
func (p profiler) start(t target) (save func() error) {
	if p.path == "" {
		return func() error { return nil }
	}
	saved := make(chan error, 1)
	go func() {
		admin := t.admin()
		defer admin.Close()
		profile, err := admin.Profile(context.Background(), p.duration)
		if err == nil {
			err = os.WriteFile(p.path, profile, 0o644)
		}
		saved <- err
	}()
	return func() error { return <-saved }
}
