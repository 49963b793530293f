// Package state is the state machine of a node. What [Machine.Apply] stores depends on the entries
// and the state before, never on a clock, a random source or a setting, so that all nodes which
// follow one journal agree. It takes no lock and knows no wire format.
package state

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/erasure"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// A Machine applies entries to a store. It keeps the parts of the stored state that it needs
// most in memory. One goroutine uses it.
type Machine struct {
	Node

	store     *history.Store
	consumers consumer.Engine
	erasures  *erasure.Table
	sessions  *mqttsession.Table
	sources   map[string]*entry.SourceState // by bridge
	present   presenceTable
}

// Node is what a machine shares with the rest of its node.
type Node struct {
	Latest      Latest
	Revocations Revocations

	// Local reports whether the workers of a claim are on this node. It decides only which
	// deliveries a [Commit] has, so that the other nodes need not read their messages.
	Local func(entry.Claim) bool
}

// A Commit is what one group of entries has changed, all of it as durable as it needs to be.
type Commit struct {
	State    history.State
	Outcomes []entry.Outcome   // one for each entry
	Messages []Message         // in order
	Removed  []history.Posting // what has left history, perhaps some of those too

	// Consumers has views that are the machine's own, and valid until it next applies.
	Consumers consumer.Changes

	Queues         mqttsession.QueueChanges
	Detached       []mqttsession.Ended
	Ingested       []Ingested
	Rechecks       []entry.Recheck
	Erasures       Erasures
	MembersChanged bool
	FromPeer       bool // another node proposed the entries
}

// A Message is one that a commit has published.
type Message struct {
	message.Message
	Quiet  bool          // it deletes an expired snapshot, which is no news to any reader
	Erases bool          // it takes the place of a snapshot that is erased
	Text   *message.Text // the whole, if the message is a piece of it
}

// Load returns a machine that continues from what a store holds.
func Load(store *history.Store, node Node) (m *Machine, err error) {
	m = &Machine{Node: node, store: store}
	if m.consumers, err = loadConsumers(store); err != nil {
		return nil, fmt.Errorf("load consumers: %w", err)
	}
	if m.erasures, err = erasure.Load(store); err != nil {
		return nil, fmt.Errorf("load erasures: %w", err)
	}
	if m.sources, err = store.SourceStates(); err != nil {
		return nil, fmt.Errorf("load bridges: %w", err)
	}
	if err := errors.Join(m.present.load(store), store.Revocations(m.Revocations.Put)); err != nil {
		return nil, fmt.Errorf("load presence and revocations: %w", err)
	}
	if m.sessions, err = mqttsession.Load(store, m.consumers); err != nil {
		return nil, fmt.Errorf("load MQTT sessions: %w", err)
	}
	for _, node := range m.sessions.Nodes() {
		m.present.restored(node)
	}
	return m, nil
}

// Consumers returns them all. They are the machine's own, and may be looked at only while it does not apply.
func (m *Machine) Consumers() consumer.Engine {
	return m.consumers
}

// Apply writes one batch for the entries, and syncs it if it must. After an error, the machine is of no more use.
func (m *Machine) Apply(entries []entry.Entry) (_ *Commit, err error) {
	g := m.begin()
	m.consumers.Begin(g.batch)
	m.erasures.Begin(g.batch)
	m.sessions.Begin(g.batch)
	g.commit.Outcomes, g.commit.Messages = make([]entry.Outcome, len(entries)), slices.Grow(g.commit.Messages, countItems(entries))
	for i, e := range entries {
		if g.commit.Outcomes[i], err = g.apply(e); err != nil {
			return nil, err
		}
	}
	g.commit.Queues, g.commit.Detached = m.MQTTQueues().End(g.batch), m.sessions.End()
	g.commit.Consumers, g.commit.Removed = m.consumers.End(), g.batch.Removed
	if g.commit.State, err = g.batch.Commit(); err != nil {
		return nil, err
	}
	return &g.commit, g.convertConsumers()
}
