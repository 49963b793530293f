package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/protocol"
)

// Nodes announce themselves, for operators to see and for a newcomer to find a donor.
// No promise depends on these messages.
const (
	announceInterval = 500 * time.Millisecond
	silentAfter      = 3 * time.Second
	forgottenAfter   = 10 * time.Minute
)

type announcement struct {
	protocol.Node
	Started time.Time `json:"started"`
	Keys    []string  `json:"keys"`
	HasData bool      `json:"has_data"`
	// Resetting marks the reset command, which is no node. While it runs, the next stream is its to create.
	Resetting bool `json:"resetting,omitempty"`

	heard time.Time
}

type peers struct {
	mu        sync.Mutex
	byAddress map[string]announcement // so that a restarted node takes the place of its old self
}

func (m *Member) describe() announcement {
	a := announcement{Node: m.self.Describe(), Started: m.started, Keys: m.self.Keys, HasData: true, Resetting: m.resetting}
	a.Lag = m.lag.Load()
	if found := m.found.Load(); found != nil {
		a.Seq, a.HasData = found.Head, !found.Blank()
	}
	return a
}

func (m *Member) announce() {
	if text, err := json.Marshal(m.describe()); err == nil {
		_ = m.conn.Publish(m.subject("nodes"), text) // the next one follows shortly
	}
}

// hear takes an announcement, or an empty message that asks for one.
func (m *Member) hear(msg *nats.Msg) {
	if len(msg.Data) == 0 {
		m.announce()
	} else {
		m.peers.note(msg)
	}
}

func (p *peers) note(msg *nats.Msg) {
	a := announcement{heard: time.Now()}
	if json.Unmarshal(msg.Data, &a) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byAddress == nil {
		p.byAddress = make(map[string]announcement)
	}
	p.byAddress[a.Address] = a
}

func (p *peers) list() []announcement {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byAddress, func(_ string, a announcement) bool { return time.Since(a.heard) > forgottenAfter })
	return slices.Collect(maps.Values(p.byAddress))
}

// survey returns the peers that answer now.
func (m *Member) survey(ctx context.Context) []announcement {
	asked := time.Now()
	_ = m.conn.Publish(m.subject("nodes"), nil) // without NATS, nobody answers
	sleep(ctx, announceInterval/2)
	return slices.DeleteFunc(m.peers.list(), func(a announcement) bool { return a.heard.Before(asked) })
}

// Nodes returns this node and those that it has heard from lately, by address.
func (m *Member) Nodes() []protocol.Node {
	nodes := []protocol.Node{m.describe().Node}
	for _, a := range m.peers.list() {
		if a.Resetting {
			continue
		}
		if a.Self = false; time.Since(a.heard) > silentAfter {
			a.State = protocol.NodeUnreachable
		}
		nodes = append(nodes, a.Node)
	}
	slices.SortFunc(nodes, func(a, b protocol.Node) int { return cmp.Compare(a.Address, b.Address) })
	return nodes
}

// checkKeys refuses to join peers whose tokens this node would not accept. Of two that
// are both still joining, the younger gives way.
func (m *Member) checkKeys(peers []announcement) error {
	for _, a := range peers {
		shared := slices.ContainsFunc(a.Keys, func(key string) bool { return slices.Contains(m.self.Keys, key) })
		if !shared && (a.State == protocol.NodeReady || a.Started.Before(m.started)) {
			return refuse("this node shares no auth key with the node at %s; give all nodes the same auth.secret or auth.public_key_file", a.Address)
		}
	}
	return nil
}
