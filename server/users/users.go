// Package users finds, describes and closes connections for an admin, on this node and on its peers.
//
// Each operation is a function of one node. The node that is asked calls its own, and puts the same question to the others.
package users

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tidegate/tidegate/gateway/cluster"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/session"
)

// A Directory is the connections of a cluster, or of a single node. It checks no grant.
type Directory struct {
	// Host returns the one that serves, or why there is none.
	Host func() (*session.Host, error)
	// Member returns nil on a single node.
	Member func() *cluster.Member
	// Nodes describes the cluster, or this node alone.
	Nodes func() wire.Nodes
}

// An operation is what one node does for a question.
type operation[Question, Answer any] struct {
	topic string
	run   func(*session.Host, Question) Answer
}

// Answers returns what belongs in [cluster.Self.Answers].
func (d *Directory) Answers() map[string]func(question []byte) any {
	return map[string]func([]byte) any{
		describeUser.topic:    describeUser.answer(d),
		listConnections.topic: listConnections.answer(d),
		closeConnection.topic: closeConnection.answer(d),
		disconnectUser.topic:  disconnectUser.answer(d),
	}
}

var errNotReady = errors.New("it is not ready, and serves no clients")

func (op operation[Question, Answer]) answer(d *Directory) func([]byte) any {
	return func(text []byte) any {
		var question Question
		if err := json.Unmarshal(text, &question); err != nil {
			return err
		}
		host, err := d.Host()
		if err != nil {
			return errNotReady
		}
		return op.run(host, question)
	}
}

// A part is the answer of one node.
type part[Answer any] struct {
	place  wire.Place
	answer Answer
}

// A survey is the answers of all nodes.
type survey[Answer any] struct {
	parts      []part[Answer]
	unanswered []wire.Unanswered
	late       bool // a running node was asked, and may yet act on it
}

// everywhere runs op on host, which is this node's, and on each peer.
func (op operation[Question, Answer]) everywhere(ctx context.Context, d *Directory, host *session.Host, question Question) (s survey[Answer]) {
	own, nodes := op.run(host, question), d.Nodes().Nodes
	answers := cluster.Ask[Answer](ctx, d.Member(), op.topic, wire.Marshal(question))
	for _, n := range nodes {
		asked := slices.ContainsFunc(answers, func(a cluster.Answer[Answer]) bool { return a.Node.Node == n.Node })
		if n.Self {
			s.parts = append(s.parts, part[Answer]{wire.Place{Node: n.Node, NodeAddress: n.Address}, own})
		} else if !asked {
			s.unanswered = append(s.unanswered, wire.Unanswered{Node: n.Node, Address: n.Address, Reason: "it is unreachable"})
		}
	}
	for _, a := range answers {
		if a.Err == nil {
			s.parts = append(s.parts, part[Answer]{wire.Place{Node: a.Node.Node, NodeAddress: a.Node.Address}, a.Value})
			continue
		}
		s.unanswered = append(s.unanswered, wire.Unanswered{Node: a.Node.Node, Address: a.Node.Address, Reason: a.Err.Error()})
		s.late = s.late || errors.Is(a.Err, cluster.ErrNoAnswer)
	}
	return s
}

// answerBytes ends a list of connections: the one that reaches it is the last. NATS must be able to carry a node's.
const answerBytes = 512 << 10

// A room is what is left of answerBytes.
type room struct{ used int }

// take reports whether there was any room left for an item.
func (r *room) take(item any) bool {
	if r.used >= answerBytes {
		return false
	}
	r.used += len(wire.Marshal(item))
	return true
}
