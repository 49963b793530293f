//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/bench/internal/load"
)

// A setup is an arrangement of servers.
type setup struct {
	server  program   // what is measured
	helpers []program // what else a run needs
	start   func(context.Context, *site) (target, error)
}

// A target is a fresh setup that is ready.
type target struct {
	*process             // the server under load
	others   []*process  // the other nodes of its cluster
	replicas []*process  // what keeps its cluster's stream, beside itself
	broker   *process    // what its bridge reads
	client   load.Server // what a client must know beside the address
	httpAddr string      // where its admin is, if not at addr
	site     *site
}

var oneNode = setup{server: tidegate, start: startOneNode}

// secret is the auth.secret of every node.
var secret = rand.Text() + rand.Text()

// admin returns the admin of a Tidegate target. The caller must close it.
func (t target) admin() *load.Admin {
	return load.NewAdmin(cmp.Or(t.httpAddr, t.addr), secret)
}

// reach returns how subscribers and publishers get to the target.
func (t target) reach() load.Server {
	server := t.client
	server.Addr, server.Dialect = t.addr, cmp.Or[load.Dialect](server.Dialect, load.Tidegate{})
	return server
}

func startOneNode(ctx context.Context, s *site) (target, error) {
	p, err := startNode(ctx, s, tidegate.name)
	return target{process: p}, err
}

// peers is a cluster of three nodes. The first has the server's core, and the others are where an external NATS would be.
func peers(helpers ...program) setup {
	start := func(ctx context.Context, s *site) (target, error) {
		addrs, err := freeAddrs(replicas)
		if err != nil {
			return target{}, err
		}
		all, cores := make([]*process, replicas), s.cores.server
		for i := range all {
			all[i], err = launchNodeOn(s, cores, fmt.Sprint("node ", i+1),
				"TIDEGATE_CLUSTER_LISTEN="+addrs[i], "TIDEGATE_CLUSTER_PEERS="+strings.Join(addrs, ","), "TIDEGATE_CLUSTER_SECRET="+secret)
			if err != nil {
				return target{}, err
			}
			all[i].peerAddr, cores = addrs[i], s.cores.replicas
		}
		for _, p := range all {
			if err := awaitOK(ctx, "http://"+p.addr+"/readyz"); err != nil {
				return target{}, err
			}
		}
		return target{process: all[0], others: all[1:], replicas: all[1:]}, nil
	}
	return setup{server: tidegate, helpers: helpers, start: start}
}

// onExternalNATS is one node, on three NATS servers.
var onExternalNATS = setup{server: tidegate, helpers: []program{natsServer}, start: startOnExternalNATS}

func startOnExternalNATS(ctx context.Context, s *site) (target, error) {
	nats, err := startReplicas(ctx, s)
	if err != nil {
		return target{}, err
	}
	var urls, monitors []string
	for _, p := range nats {
		urls, monitors = append(urls, "nats://"+p.addr), append(monitors, "http://"+p.monitor)
	}
	// Given the monitors, a node refuses a NATS server that does not sync always.
	p, err := startNode(ctx, s, "node", "TIDEGATE_CLUSTER_NAME="+streamName,
		"TIDEGATE_CLUSTER_NATS_URLS="+strings.Join(urls, ","), "TIDEGATE_CLUSTER_NATS_MONITOR_URLS="+strings.Join(monitors, ","))
	return target{process: p, replicas: nats}, err
}

func startNode(ctx context.Context, s *site, name string, env ...string) (*process, error) {
	p, err := launchNode(s, name, env...)
	if err != nil {
		return nil, err
	}
	return p, awaitOK(ctx, "http://"+p.addr+"/readyz")
}

// launchNode leaves every setting at its default, but for who may do what.
func launchNode(s *site, name string, env ...string) (*process, error) {
	return launchNodeOn(s, s.cores.server, name, env...)
}

func launchNodeOn(s *site, cores []int, name string, env ...string) (*process, error) {
	addrs, err := freeAddrs(1)
	if err != nil {
		return nil, err
	}
	cmd := s.command(tidegate, "serve", "--listen", addrs[0], "--data-dir", s.nextPath("data"))
	cmd.Env = append(cmd.Env, "TIDEGATE_AUTH_SECRET="+secret, "TIDEGATE_AUTH_ANONYMOUS_SUBSCRIBE=/**", "TIDEGATE_AUTH_ANONYMOUS_PUBLISH=/**")
	cmd.Env = slices.Concat(cmd.Env, s.profiler.settings(), env)
	p, err := s.start(name, cmd, cores...)
	if err != nil {
		return nil, err
	}
	p.addr = addrs[0]
	return p, nil
}
