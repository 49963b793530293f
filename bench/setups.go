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
	replicas []*process  // the NATS servers of its cluster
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

// cluster is so many nodes, which share the server's core, on replicated NATS.
func cluster(nodes int, helpers ...program) setup {
	start := func(ctx context.Context, s *site) (target, error) {
		nats, err := startReplicas(ctx, s)
		if err != nil {
			return target{}, err
		}
		var urls, monitors []string
		for _, p := range nats {
			urls, monitors = append(urls, "nats://"+p.addr), append(monitors, "http://"+p.monitor)
		}
		all := make([]*process, nodes)
		for i := range all {
			// Given the monitors, a node refuses a NATS server that does not sync always.
			all[i], err = startNode(ctx, s, fmt.Sprint("node ", i+1), "TIDEGATE_CLUSTER_NAME="+streamName,
				"TIDEGATE_CLUSTER_NATS_URLS="+strings.Join(urls, ","), "TIDEGATE_CLUSTER_NATS_MONITOR_URLS="+strings.Join(monitors, ","))
			if err != nil {
				return target{}, err
			}
		}
		return target{process: all[0], others: all[1:], replicas: nats}, nil
	}
	return setup{server: tidegate, helpers: append(helpers, natsServer), start: start}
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
	addrs, err := freeAddrs(1)
	if err != nil {
		return nil, err
	}
	cmd := s.command(tidegate, "serve", "--listen", addrs[0], "--data-dir", s.nextPath("data"))
	cmd.Env = append(cmd.Env, "TIDEGATE_AUTH_SECRET="+secret, "TIDEGATE_AUTH_ANONYMOUS_SUBSCRIBE=/**", "TIDEGATE_AUTH_ANONYMOUS_PUBLISH=/**")
	cmd.Env = slices.Concat(cmd.Env, s.profiler.settings(), env)
	p, err := s.start(name, cmd, s.cores.server...)
	if err != nil {
		return nil, err
	}
	p.addr = addrs[0]
	return p, nil
}
