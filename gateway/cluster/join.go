package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// Join returns a store that the stream continues, and the journal that does so. On the
// way it may create the stream, or replace the store with a peer's checkpoint. It waits
// for as long as waiting can help, and logs why. The caller closes the store.
func (m *Member) Join(ctx context.Context) (*history.Store, journal.Journal, error) {
	if m.config.Cluster.Replicas == 1 {
		m.log.Warn("with cluster.replicas: 1, the one NATS server is a single point of failure")
	}
	j := joiner{Member: m, answered: time.Now()}
	if err := j.open(); err != nil {
		return nil, nil, err
	}

	if m.journal.Load() == nil {
		m.removeLeftovers()
	}
	defer m.obstacle.Store(nil)
	var logged string
	var loggedAt time.Time
	for {
		journal, err := j.try(ctx)
		switch {
		case journal != nil:
			m.journal.Store(journal)
			m.donor.offerFrom(j.store)
			return j.store, journal, nil
		case refused(err) || ctx.Err() != nil:
			return nil, nil, errors.Join(err, j.close())
		case err == nil:
			continue
		case err.Error() != logged || time.Since(loggedAt) > 30*time.Second:
			m.log.Warn("waiting to join the cluster", "reason", err)
			logged, loggedAt = err.Error(), time.Now()
			m.obstacle.Store(new(logged))
		}
		wait.Sleep(ctx, 250*time.Millisecond)
	}
}

// Obstacle returns why the node is waiting to join, if it is.
func (m *Member) Obstacle() string {
	reason := m.obstacle.Load()
	if reason == nil {
		return ""
	}
	return *reason
}

// A joiner holds the store while it may yet be replaced.
type joiner struct {
	*Member
	store    *history.Store
	answered time.Time // when NATS last told the state of the stream
}

func (j *joiner) open() (err error) {
	if j.store, err = history.OpenReplica(vfs.Default, j.config.StoreDir(), j.log); err != nil {
		return refusal{err}
	}
	j.state.Store(new(j.store.State()))
	j.opened.Store(true)
	return nil
}

func (j *joiner) close() error {
	if j.store == nil {
		return nil
	}
	store := j.store
	j.store = nil
	return store.Close()
}

// try takes one step towards joining. With neither a journal nor an error, the next step can follow at once.
func (j *joiner) try(ctx context.Context) (*streamJournal, error) {
	if err := j.checkServer(); err != nil {
		return nil, err
	}
	s, err := j.streams.inspect(ctx)
	missing := errors.Is(err, jetstream.ErrStreamNotFound)
	if err != nil && !missing {
		j.moveOn(&j.answered)
		if len(j.store.State().Place) == 0 { // it has never been in a cluster
			err = cmp.Or(j.checkVoters(j.peers.running(), err), err)
		}
		return nil, err
	}
	j.answered = time.Now()
	if err := j.replicas.checkToJoin(ctx, s, j.journal.Load() == nil); err != nil {
		return nil, err
	}

	// The peers are asked second, so that a reset which has just deleted the stream either answers or has made the next.
	peers := j.peers.survey(ctx)
	if slices.ContainsFunc(peers, func(a announcement) bool { return a.Resetting }) {
		return nil, errors.New("`tidegate cluster reset` is running")
	}
	if err := j.checkKeys(peers); err != nil {
		return nil, err
	}
	state := j.store.State()
	if missing {
		return nil, j.foundCluster(ctx, &state, peers)
	}

	donors := slices.DeleteFunc(peers, func(a announcement) bool { return a.State != wire.NodeReady })
	if state.Epoch() != s.origin.epoch {
		return nil, j.enterEpoch(ctx, &state, s, donors)
	}
	if state.Diverged != "" {
		return nil, divergence(state.Diverged)
	}
	at, err := decodePosition(state.Place)
	if err == nil {
		err = at.continuedBy(s)
	}
	gap := j.gap.Swap(false) || errors.Is(err, errGap)
	switch {
	case gap && len(donors) > 0:
		return nil, j.takeCheckpoint(ctx, donors, s)
	case errors.Is(err, errGap):
		return nil, fmt.Errorf("%w, and no ready node can give a checkpoint; if none will, %s", err, resetAdvice)
	case err != nil:
		return nil, err
	}
	if j.own != nil {
		if err := j.own.CheckReplica(); err != nil {
			return nil, err
		}
	}
	if err := j.clocks.compare(ctx); err != nil {
		return nil, err
	}
	j.state.Store(&state)
	return j.newJournal(s, j.store, at), nil
}

// foundCluster creates the stream, unless that would pass over data that a cluster already has.
func (j *joiner) foundCluster(ctx context.Context, state *history.State, peers []announcement) error {
	if !state.Blank() && len(state.Place) > 0 {
		return fmt.Errorf("the stream %q that this node followed is gone; %s", j.config.Cluster.Name, resetAdvice)
	}
	i := slices.IndexFunc(peers, func(a announcement) bool { return a.HasData })
	if i >= 0 && state.Blank() {
		return fmt.Errorf("there is no stream %q, and it is for the node at %s to start it, which has data", j.config.Cluster.Name, peers[i].Address)
	}
	// Whichever voter has data must be heard first, in whatever order they start.
	if err := j.checkVoters(peers, errors.New("there is no stream yet")); err != nil {
		return err
	}
	if err := j.streams.create(ctx, state); !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return err
	}
	return nil // another node was quicker
}

// checkVoters adds to a reason for waiting, if some of cluster.peers are not among those that have been heard.
func (j *joiner) checkVoters(heard []announcement, reason error) error {
	voters := 0
	for _, a := range append(heard, j.describe()) {
		if a.Votes {
			voters++
		}
	}
	c := j.config.Cluster
	if voters >= len(c.Peers) || refused(reason) {
		return nil
	}
	return fmt.Errorf("%w; %d of the %d in cluster.peers are here, and a new cluster needs them all. A node votes if its own address, here %s, is written as in that list",
		reason, voters, len(c.Peers), c.Address())
}

// enterEpoch brings a store that is not in the stream's epoch into it.
func (j *joiner) enterEpoch(ctx context.Context, state *history.State, s stream, donors []announcement) error {
	o := s.origin
	switch {
	case !state.Blank() && state.Epoch() == o.parent && state.Head > o.parentHead:
		return refuse("this node is ahead of the stream: it has seq %d, and the stream was started from seq %d; %s", state.Head, o.parentHead, keepOrDrop)
	case len(donors) > 0:
		return j.takeCheckpoint(ctx, donors, s)
	case state.Fingerprint() != o.fingerprint || s.State.FirstSeq > 1:
		return errors.New("the stream cannot bring this node up to date, and no ready node can give a checkpoint; if none will, " + resetAdvice)
	}
	start := streamPosition{created: s.Created.UnixNano()}
	if err := j.store.BeginEpoch(o.epoch, o.delivery, start.encode()); err != nil {
		return refusal{err}
	}
	return nil
}

const keepOrDrop = "to drop its data, move the data directory away; to make it the cluster's, follow \"Start a new stream\" in the manual's guide to recovering a cluster"
