//go:build unix

package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"syscall"
)

// reservable is what a server lets its streams reserve. By default that follows the free disk, which
// the many streams of the tests would use up on a small one, although they stay nearly empty.
const reservable int64 = 1 << 40

// NATS is a set of JetStream servers that are clustered, unless there is only one.
type NATS []*Server

// A Server is one NATS server. Its links, if it has any, lead to the other servers: cut off, it keeps its clients.
type Server struct {
	Process
	Addr       string // the host:port for clients
	MonitorURL string
	// Settings are the top-level keys of its configuration. A change counts from the next start.
	Settings map[string]any

	program   string
	routeAddr string
}

// NATSOptions say how NATS differs from three servers that are safe for a cluster of nodes.
type NATSOptions struct {
	Alone    bool           // one server, which allows only one replica
	Linked   bool           // the servers reach each other through links, which CutOff needs
	Settings map[string]any // top-level keys to add or replace
}

// StartNATS starts the servers and waits until they are ready.
func (r *Rig) StartNATS(ctx context.Context, options NATSOptions) (servers NATS, err error) {
	servers = make(NATS, 3)
	if options.Alone {
		servers = servers[:1]
	}
	for i := range servers {
		if servers[i], err = r.addServer(); err != nil {
			return nil, err
		}
	}
	for _, s := range servers {
		if !options.Alone {
			if s.Settings["cluster"], err = r.routes(s, servers, options.Linked); err != nil {
				return nil, err
			}
		}
		maps.Copy(s.Settings, options.Settings)
		if err := s.Start(); err != nil {
			return nil, err
		}
	}
	return servers, servers.AwaitReady(ctx)
}

// routes returns the cluster settings of one server. It tells nobody an address that goes round a link.
func (r *Rig) routes(from *Server, servers NATS, linked bool) (map[string]any, error) {
	settings := map[string]any{"name": "rig", "listen": from.routeAddr, "no_advertise": true}
	var addrs []string
	for _, to := range servers {
		if !linked {
			addrs = append(addrs, to.routeAddr)
			continue
		}
		l, err := r.addLink(to.routeAddr)
		if err != nil {
			return nil, err
		}
		if to == from { // servers pass on each other's addresses whatever the settings, so give them a dead end
			l.set(fault{cut: true})
			settings["advertise"] = l.addr()
			continue
		}
		from.links, to.links, addrs = append(from.links, l), append(to.links, l), append(addrs, l.addr())
	}
	settings["routes"] = natsURLs(addrs)
	return settings, nil
}

func (r *Rig) addServer() (*Server, error) {
	s := &Server{program: r.programs.NATS}
	var monitor string
	for _, addr := range []*string{&s.Addr, &s.routeAddr, &monitor} {
		var err error
		if *addr, err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	s.MonitorURL = "http://" + monitor
	s.ready = answersOK(s.MonitorURL + "/healthz")
	if err := r.add("nats", &s.Process); err != nil {
		return nil, err
	}
	s.Settings = map[string]any{
		"server_name": s.Name,
		"listen":      s.Addr,
		"http":        monitor,
		"max_payload": 8 << 20,
		"jetstream":   map[string]any{"store_dir": dataDir, "sync_interval": "always", "max_file_store": reservable},
	}
	return s, nil
}

// Start starts the server, and does not wait for it.
func (s *Server) Start() error {
	if err := s.configure(s.Settings); err != nil {
		return err
	}
	return s.start(s.program)
}

// Reload has the running server read its settings again, and does not wait for that.
func (s *Server) Reload() error {
	if err := s.configure(s.Settings); err != nil {
		return err
	}
	s.signal(syscall.SIGHUP)
	return nil
}

// AwaitReady waits until every server is up to date with all of its streams.
func (n NATS) AwaitReady(ctx context.Context) error {
	for _, s := range n {
		if err := s.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// URLs returns the servers' own addresses, which no link stands before.
func (n NATS) URLs() []string {
	addrs := make([]string, len(n))
	for i, s := range n {
		addrs[i] = s.Addr
	}
	return natsURLs(addrs)
}

// MonitorURLs returns the value for cluster.nats_monitor_urls.
func (n NATS) MonitorURLs() []string {
	urls := make([]string, len(n))
	for i, s := range n {
		urls[i] = s.MonitorURL
	}
	return urls
}

// Leader waits until a server says that it leads the stream, and returns it.
func (n NATS) Leader(ctx context.Context, stream string) (*Server, error) {
	var i int
	err := poll(ctx, func() (bool, error) {
		i = slices.IndexFunc(n, func(s *Server) bool { return s.leads(stream) })
		return i >= 0, nil
	})
	if err != nil {
		return nil, fmt.Errorf("find the leader of %s: %w", stream, err)
	}
	return n[i], nil
}

func (s *Server) leads(stream string) bool {
	response, err := prober.Get(s.MonitorURL + "/jsz?streams=true")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var report struct {
		Accounts []struct {
			Streams []struct {
				Name    string
				Cluster struct{ Leader string }
			} `json:"stream_detail"`
		} `json:"account_details"`
	}
	if json.NewDecoder(response.Body).Decode(&report) != nil {
		return false
	}
	for _, account := range report.Accounts {
		for _, found := range account.Streams {
			if found.Name == stream {
				return found.Cluster.Leader == s.Name
			}
		}
	}
	return false
}

func natsURLs(addrs []string) []string {
	urls := make([]string, len(addrs))
	for i, addr := range addrs {
		urls[i] = "nats://" + addr
	}
	return urls
}
