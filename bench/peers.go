//go:build linux

package main

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/bench/internal/load"
)

var (
	plainPeer             = httpPeer(plain, load.Tidegate{}, "-listen")
	bunPeer               = httpPeer(bun, load.Tidegate{}, bunScript)
	envelopedBunPeer      = httpPeer(bun, load.Tidegate{}, bunScript, "--envelope")
	centrifugePeer        = httpPeer(centrifuge, load.Centrifuge{}, "-listen")
	delayedCentrifugePeer = httpPeer(centrifuge, load.Centrifuge{}, "-write-delay=10ms", "-listen")
	natsPeer              = setup{server: natsServer, start: startNATSPeer}
	jetStreamPeer         = setup{server: natsServer, start: startJetStream}
)

const (
	bunScript         = "peers/bun/server.js"
	delayedCentrifuge = "centrifuge, 10 ms delay"
)

// besidePeers returns Tidegate, the further contenders and the peers. Ratios are to the one with the given name.
func besidePeers(baseline string, apply loadFunc, further ...contender) []contender {
	all := slices.Concat([]contender{{name: "tidegate", on: oneNode, apply: apply}}, further, []contender{
		{name: "bun", on: bunPeer, apply: apply},
		{name: "centrifuge", on: centrifugePeer, apply: apply},
		{name: delayedCentrifuge, on: delayedCentrifugePeer, apply: apply},
		{name: "nats", on: natsPeer, apply: apply},
	})
	for i := range all {
		all[i].baseline = all[i].name == baseline
	}
	return all
}

// httpPeer is a server that takes its address as its last argument, and has Tidegate's routes for readiness and publishing.
func httpPeer(server program, dialect load.Dialect, args ...string) setup {
	return setup{server: server, start: func(ctx context.Context, s *site) (target, error) {
		p, err := launchPeer(s, server, args...)
		if err != nil {
			return target{}, err
		}
		return target{process: p, client: load.Server{Dialect: dialect}}, awaitOK(ctx, "http://"+p.addr+"/readyz")
	}}
}

func launchPeer(s *site, server program, args ...string) (*process, error) {
	addrs, err := freeAddrs(1)
	if err != nil {
		return nil, err
	}
	p, err := s.start(server.name, s.command(server, slices.Concat(args, addrs)...), s.cores.server...)
	if err != nil {
		return nil, err
	}
	p.addr = addrs[0]
	return p, nil
}
