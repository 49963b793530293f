//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
)

// A process is a running server.
type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer // readable once exited is closed
	exited chan struct{}
}

// startProcess starts cmd on one core and calls onExit when it has ended.
func startProcess(cmd *exec.Cmd, core int, onExit func(error)) (*process, error) {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.WaitDelay = time.Second
	if err := host.StartPinned(cmd, core); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState says the same, and also describes a clean exit.
		onExit(fmt.Errorf("the server ended (%v)", cmd.ProcessState))
	}()
	return p, nil
}

// kill ends the process and returns all that it wrote.
func (p *process) kill() []byte {
	_ = p.cmd.Process.Kill() // Fails only if it has ended already.
	<-p.exited
	return p.output.Bytes()
}

// freeAddr returns a loopback address on which nothing listens.
func freeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

func awaitReady(ctx context.Context, addr string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/readyz", nil)
	if err != nil {
		return err
	}
	req.Close = true
	for {
		if resp, err := http.DefaultClient.Do(req); err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return nil
			}
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return fmt.Errorf("wait for /readyz: %w", err)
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
