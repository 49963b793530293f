//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

// A placement says on which cores the processes of a run go.
type placement struct {
	server   []int
	two      []int // for a server with two cores, of which one is the load's if there is no other
	load     int
	replicas []int // for a cluster's NATS servers, in turn
}

// place keeps a cluster's NATS servers off the node's core, as they would be on
// machines of their own. With no core to spare, they share the load's.
func place(cores []int) placement {
	// Neighbouring numbers are often two threads of one physical core.
	p := placement{server: cores[:1], two: cores[:min(2, len(cores))], load: cores[len(cores)-1]}
	if p.replicas = []int{p.load}; len(cores) > 2 {
		p.replicas = cores[max(1, len(cores)-1-replicas) : len(cores)-1]
	}
	return p
}

func (p placement) String() string {
	return fmt.Sprintf("Server on core %d, load on core %d, a cluster's NATS servers on %v", p.server[0], p.load, p.replicas)
}

// A site holds the processes and the files of one run.
type site struct {
	dir         string
	cores       placement
	executables map[string]string // by program
	abort       func(error)       // ends the run
	profiler    profiler
	processes   []*process
}

// command returns a command that inherits no setting from the caller's shell.
func (s *site) command(p program, args ...string) *exec.Cmd {
	cmd := exec.Command(s.executables[p.name], args...)
	cmd.Env = []string{}
	return cmd
}

// nextPath returns a path that is the next process's alone.
func (s *site) nextPath(name string) string {
	return filepath.Join(s.dir, strconv.Itoa(len(s.processes))+"-"+name)
}

// start starts a process. If it ends by itself, so does the run.
func (s *site) start(name string, cmd *exec.Cmd, cores ...int) (*process, error) {
	p, err := startProcess(name, cmd, cores, s.abort)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	s.processes = append(s.processes, p)
	return p, nil
}

// restart kills a node, starts it again with its data, and waits until it is ready.
func (s *site) restart(ctx context.Context, node *process) (*process, error) {
	node.kill()
	cmd := s.command(tidegate, node.cmd.Args[1:]...)
	cmd.Env = node.cmd.Env
	again, err := s.start(node.name, cmd, s.cores.server...)
	if err != nil {
		return nil, err
	}
	again.addr = node.addr
	return again, awaitOK(ctx, "http://"+again.addr+"/readyz")
}

// close kills the processes and, after a failure, logs what they wrote.
func (s *site) close(failed bool) {
	for _, p := range slices.Backward(s.processes) {
		if p.kill(); failed && p.output.Len() > 0 {
			log.Printf("the run failed, and %s wrote:\n%s", p.name, &p.output)
		}
	}
}
