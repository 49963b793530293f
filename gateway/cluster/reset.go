package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// Reset replaces the stream with one that goes on from this node's store, and returns that
// store's seq. Unless forced, it refuses whenever that could lose something: if there is a
// stream, or a running node that is further ahead. The node itself must be stopped.
func Reset(ctx context.Context, cfg config.Config, force bool, log *slog.Logger) (seq uint64, err error) {
	self := Self{Describe: func() wire.Node { return wire.Node{Address: "cluster reset"} }}
	m := &Member{self: self, resetting: true}
	if err := m.start(cfg, log); err != nil {
		return 0, err
	}
	defer m.close()
	j := joiner{Member: m}
	if err := j.open(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, j.close()) }()
	state, name := j.store.State(), m.config.Cluster.Name

	for giveUp := time.Now().Add(m.config.Cluster.Timeout); ; {
		if err = m.checkServer(); err == nil {
			_, err = m.js.Stream(ctx, name)
		}
		if err == nil || errors.Is(err, jetstream.ErrStreamNotFound) {
			break
		}
		if refused(err) || time.Now().After(giveUp) || !wait.Sleep(ctx, retryPause) {
			return 0, err
		}
	}
	exists := err == nil

	for _, peer := range m.peers.survey(ctx) {
		if peer.Seq > state.Head && !force {
			return 0, fmt.Errorf("the node at %s has seq %d and this one only %d; run the reset there, or add --force to give up what this node lacks", peer.Address, peer.Seq, state.Head)
		}
	}
	if exists && !force {
		return 0, fmt.Errorf("the stream %q exists, and may hold messages that this node has not applied; add --force to delete it", name)
	}
	ctx, cancel := context.WithTimeout(ctx, m.config.Cluster.Timeout)
	defer cancel()
	if exists {
		if err := m.js.DeleteStream(ctx, name); err != nil {
			return 0, fmt.Errorf("delete the stream %q: %w", name, err)
		}
	}
	for { // a voter that has only just started may not yet count as a place for a replica
		err = m.streams.create(ctx, &state)
		if !errors.Is(err, &jetstream.APIError{ErrorCode: codeNoPeers}) || !wait.Sleep(ctx, retryPause) {
			return state.Head, err
		}
	}
}
