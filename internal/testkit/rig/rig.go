//go:build unix

// Package rig runs NATS servers and Tidegate nodes as real processes on loopback, and
// does to them what a bad day does: kills, pauses, lost disks and broken networks.
// It needs no [testing.T], so tests and `make cluster` share it.
package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// A Rig owns a folder and the processes that run in it. One goroutine at a time may add to it.
type Rig struct {
	programs  Programs
	dir       string
	processes []*Process
	links     []*link
}

// New returns an empty rig that keeps its files in dir. The caller closes it, and then removes dir.
func New(programs Programs, dir string) *Rig {
	return &Rig{programs: programs, dir: dir}
}

// Close kills every process and waits for them.
func (r *Rig) Close() {
	for _, p := range r.processes {
		p.Kill()
	}
	for _, l := range r.links {
		l.close()
	}
}

// Logs returns the last lines that each process wrote, across its restarts.
func (r *Rig) Logs(lines int) string {
	var all strings.Builder
	for _, p := range r.processes {
		fmt.Fprintf(&all, "--- %s\n%s", p.Name, lastLines(p.logFrom(0), lines))
	}
	return all.String()
}

// Races returns what the race detector has reported in any process, across its restarts.
func (r *Rig) Races() string {
	var all strings.Builder
	for _, p := range r.processes {
		_, report, found := strings.Cut(p.logFrom(0), "WARNING: DATA RACE")
		if found {
			report, _, _ = strings.Cut(report, "==================")
			fmt.Fprintf(&all, "--- %s%s", p.Name, report)
		}
	}
	return all.String()
}

// add gives a process a folder of its own, and a name with the next number of its kind.
func (r *Rig) add(kind string, p *Process) error {
	number := 1
	for _, other := range r.processes {
		if strings.HasPrefix(other.Name, kind) {
			number++
		}
	}
	p.Name = fmt.Sprint(kind, number)
	p.Dir = filepath.Join(r.dir, p.Name)
	r.processes = append(r.processes, p)
	return os.MkdirAll(p.Dir, 0o700)
}

var givenPorts sync.Map

// FreeAddr returns a loopback address that a process can keep through restarts. Its port is
// below those that systems give to outgoing connections, one of which could take it meanwhile.
func FreeAddr() (addr string, err error) {
	const lowest, count = 20000, 12000
	for range 100 {
		port := lowest + rand.IntN(count)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		addr = fmt.Sprint("127.0.0.1:", port)
		if err = checkFree(addr); err == nil {
			return addr, nil
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

func checkFree(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return listener.Close()
}

// prober gives up early, since a paused process accepts connections and never answers.
var prober = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// poll waits until check reports success or fails, or ctx ends.
func poll(ctx context.Context, check func() (bool, error)) error {
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func lastLines(text string, count int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-count-1):], "")
}
