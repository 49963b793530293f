//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"

	"github.com/tidegate/tidegate/bench/internal/load"
)

const (
	replicas   = 3
	streamName = "bench"
)

// startJetStream starts a lone NATS server, as a peer, on the server's core.
func startJetStream(ctx context.Context, s *site) (target, error) {
	addrs, err := freeAddrs(2)
	if err != nil {
		return target{}, err
	}
	p, err := startNATS(s, natsServer.name, addrs[0], addrs[1], nil, s.cores.server...)
	if err != nil {
		return target{}, err
	}
	return target{process: p}, awaitOK(ctx, "http://"+p.monitor+"/healthz")
}

// startNATSPeer starts core NATS, which stores nothing, with its WebSocket listener.
func startNATSPeer(ctx context.Context, s *site) (target, error) {
	addrs, err := freeAddrs(3)
	if err != nil {
		return target{}, err
	}
	settings := map[string]any{"jetstream": false, "websocket": map[string]any{"listen": addrs[2], "no_tls": true}}
	p, err := startNATS(s, natsServer.name, addrs[0], addrs[1], settings, s.cores.server...)
	if err != nil {
		return target{}, err
	}
	p.addr = addrs[2]
	return target{process: p, client: load.Server{Dialect: load.NATS{}, PublishAddr: addrs[0]}}, awaitOK(ctx, "http://"+p.monitor+"/healthz")
}

// startReplicas starts the NATS servers of a cluster, and waits until they are ready.
func startReplicas(ctx context.Context, s *site) ([]*process, error) {
	addrs, err := freeAddrs(3 * replicas)
	if err != nil {
		return nil, err
	}
	clients, monitors, routes := addrs[:replicas], addrs[replicas:2*replicas], addrs[2*replicas:]
	var routeURLs []string
	for _, addr := range routes {
		routeURLs = append(routeURLs, "nats://"+addr)
	}
	all := make([]*process, replicas)
	for i := range all {
		cluster := map[string]any{"name": "bench", "listen": routes[i], "routes": routeURLs}
		core := s.cores.replicas[i%len(s.cores.replicas)]
		if all[i], err = startNATS(s, fmt.Sprint("nats", i+1), clients[i], monitors[i], map[string]any{"cluster": cluster}, core); err != nil {
			return nil, err
		}
	}
	for _, p := range all {
		if err := awaitOK(ctx, "http://"+p.monitor+"/healthz"); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// startNATS starts a server with the settings that docs/guides/cluster.md prescribes.
func startNATS(s *site, name, addr, monitor string, further map[string]any, cores ...int) (*process, error) {
	settings := map[string]any{
		"server_name": name,
		"listen":      addr,
		"http":        monitor,
		"max_payload": 8 << 20,
		"jetstream":   map[string]any{"store_dir": s.nextPath("data"), "sync_interval": "always"},
	}
	maps.Copy(settings, further)
	text, err := json.MarshalIndent(settings, "", "  ")
	if err != nil {
		return nil, err
	}
	config := s.nextPath("nats.conf")
	if err := os.WriteFile(config, text, 0o600); err != nil {
		return nil, err
	}
	p, err := s.start(name, s.command(natsServer, "--config", config), cores...)
	if err != nil {
		return nil, err
	}
	p.addr, p.monitor = addr, monitor
	return p, nil
}

// streamLeader waits until one of the servers says that it leads the stream.
func streamLeader(ctx context.Context, servers []*process) (leader *process, err error) {
	err = poll(ctx, "the stream's leader", func() (bool, error) {
		for _, leader = range servers {
			if leadsStream(ctx, leader) {
				return true, nil
			}
		}
		return false, nil
	})
	return leader, err
}

func leadsStream(ctx context.Context, p *process) bool {
	var status struct {
		Accounts []struct {
			Streams []struct {
				Name    string
				Cluster struct{ Leader string }
			} `json:"stream_detail"`
		} `json:"account_details"`
	}
	if !get(ctx, "http://"+p.monitor+"/jsz?streams=true", &status) {
		return false
	}
	for _, account := range status.Accounts {
		for _, stream := range account.Streams {
			if stream.Name == streamName {
				return stream.Cluster.Leader == p.name
			}
		}
	}
	return false
}
