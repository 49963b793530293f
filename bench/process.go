//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
)

// A process is a running program.
type process struct {
	name     string
	pid      int
	addr     string // where a server takes clients
	monitor  string // where a NATS server answers HTTP
	peerAddr string // where a node listens for the others

	cmd    *exec.Cmd
	output bytes.Buffer // readable once exited is closed
	killed atomic.Bool
	exited chan struct{}
}

// startProcess starts cmd on the given cores, and calls onExit if it ends without being killed.
func startProcess(name string, cmd *exec.Cmd, cores []int, onExit func(error)) (*process, error) {
	p := &process{name: name, cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr = &p.output
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	cmd.WaitDelay = time.Second
	if err := host.StartPinned(cmd, cores); err != nil {
		return nil, err
	}
	p.pid = cmd.Process.Pid
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState says the same, and also describes a clean exit.
		if !p.killed.Load() {
			onExit(fmt.Errorf("%s ended (%v)", name, cmd.ProcessState))
		}
	}()
	return p, nil
}

// kill ends the process with SIGKILL, and waits for that.
func (p *process) kill() {
	p.end(syscall.SIGKILL)
}

// stop asks the process to end, and waits for that.
func (p *process) stop() {
	p.end(syscall.SIGTERM)
}

func (p *process) end(signal syscall.Signal) {
	p.killed.Store(true)
	_ = p.cmd.Process.Signal(signal) // Fails only if it has ended already.
	<-p.exited
}

// freeAddrs returns n different loopback addresses on which nothing listens.
func freeAddrs(n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addrs[i] = l.Addr().String()
	}
	return addrs, nil
}

// get reports whether a URL answers 200, with JSON that fits result unless that is nil.
func get(ctx context.Context, url string, result any) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK && (result == nil || json.NewDecoder(resp.Body).Decode(result) == nil)
}

func awaitOK(ctx context.Context, url string) error {
	return poll(ctx, url, func() (bool, error) { return get(ctx, url, nil), nil })
}

func awaitPort(ctx context.Context, addr string) error {
	return poll(ctx, addr, func() (bool, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		return err == nil && conn.Close() == nil, nil
	})
}

// poll waits until check reports success or fails. Its interval is short
// enough to end a measurement, and long enough to cost the server little.
func poll(ctx context.Context, what string, check func() (bool, error)) error {
	for {
		done, err := check()
		if err == nil && !done {
			err = sleep(ctx, 5*time.Millisecond)
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		if done {
			return nil
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
