package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// Nodes announce themselves, for operators to see, for a newcomer to find a donor, and so
// that the others know who is running.
const (
	announceInterval = 500 * time.Millisecond
	silentAfter      = 3 * time.Second
	forgottenAfter   = 10 * time.Minute
)

type announcement struct {
	wire.Node
	Started time.Time `json:"started"`
	Keys    []string  `json:"keys"`
	HasData bool      `json:"has_data"` // or does not know yet
	// Resetting marks the reset command, which is no node. While it runs, the next stream is its to create.
	Resetting bool `json:"resetting,omitempty"`

	heard time.Time
}

// level returns the highest that the node can follow. Those of the first do not say.
func (a announcement) level() member.Level {
	return max(member.First, member.Level(a.Level))
}

// peers is what this node has heard of the others.
type peers struct {
	*connection

	mu     sync.Mutex
	byNode map[string]announcement
}

func (m *Member) describe() announcement {
	state := m.state.Load()
	a := announcement{Node: m.self.Describe(), Started: m.started, Keys: m.declared.Load().keys, HasData: !m.opened.Load() || !state.Blank(), Resetting: m.resetting}
	a.Seq, a.Lag, a.Votes = state.Head, m.lag.Load(), m.config.Cluster.Votes()
	if m.Unverified() {
		a.State = wire.NodeJoining
	}
	if state.Diverged != "" {
		a.State = wire.NodeDiverged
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
	// A restarted node takes the place of its old self. Two hosts with one name both stay.
	maps.DeleteFunc(p.byNode, func(_ string, other announcement) bool {
		return other.Address == a.Address && a.heard.Sub(other.heard) > 2*announceInterval
	})
	p.byNode[a.Node.Node] = a
}

func (p *peers) list() []announcement {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byNode, func(_ string, a announcement) bool { return time.Since(a.heard) > forgottenAfter })
	return slices.Collect(maps.Values(p.byNode))
}

// running returns the nodes that have not fallen silent.
func (p *peers) running() []announcement {
	return slices.DeleteFunc(p.list(), func(a announcement) bool { return a.Resetting || time.Since(a.heard) > silentAfter })
}

// survey returns the peers that answer now.
func (p *peers) survey(ctx context.Context) []announcement {
	asked := time.Now()
	_ = p.conn.Publish(p.subject("nodes"), nil) // without NATS, nobody answers
	wait.Sleep(ctx, announceInterval/2)
	return slices.DeleteFunc(p.list(), func(a announcement) bool { return a.heard.Before(asked) })
}

// checkKeys refuses to join peers whose tokens this node would not accept. Among nodes that
// are all still joining, the fewer give way, and in a tie the younger.
func (m *Member) checkKeys(peers []announcement) error {
	keys := m.declared.Load().keys
	others := slices.DeleteFunc(slices.Clone(peers), func(a announcement) bool { return a.sharesKey(keys) })
	alike := 1 + len(peers) - len(others)
	for _, a := range others {
		if a.State == wire.NodeReady || len(others) > alike || len(others) == alike && a.Started.Before(m.started) {
			return refuse("this node shares no auth key with the node at %s; give all nodes the same auth.secret or auth.public_key_file", a.Address)
		}
	}
	return nil
}
