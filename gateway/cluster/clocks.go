package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wait"
)

// A cluster's time is the median of the clocks of its running nodes and of the NATS server that
// leads the stream. One wrong clock cannot move that, and its own node goes by the others.
const (
	clockInterval = 2 * time.Second
	clockPatience = time.Second // a later answer says too little about when it was given

	// maxDispute is how far two clocks may differ when there is no third to tell which is wrong.
	maxDispute = time.Minute
)

// A timekeeper keeps this process on the cluster's time.
type timekeeper struct {
	*connection
	peers *peers
	wrong atomic.Bool // this machine's clock is, as last logged
}

func tellTime(msg *nats.Msg) {
	_ = msg.Respond(strconv.AppendInt(nil, time.Now().UnixMilli(), 10)) // the asker does without
}

// run compares the clocks until ctx ends. When it cannot, the last result runs on.
func (t *timekeeper) run(ctx context.Context) {
	for wait.Sleep(ctx, clockInterval) {
		if err := t.compare(ctx); err != nil {
			t.log.Debug("cannot compare the clocks", "error", err)
		}
	}
}

// compare has this process follow the cluster's time.
func (t *timekeeper) compare(ctx context.Context) error {
	leader, err := t.readLeaderClock(ctx)
	if err != nil {
		return fmt.Errorf("read the clock of NATS: %w", err)
	}
	others, witnesses := t.otherClocks(t.readPeerClocks(ctx), leader)
	now := time.Now()
	apart := clock.Until(others[0].At(now)).Abs()
	switch {
	case witnesses == 0:
		return errors.New("no other node has told its time")
	case witnesses == 1 && apart > maxDispute:
		return fmt.Errorf("the clocks of this node and of NATS are %s apart; set the one that is wrong, or start another node to tell which that is", apart.Round(time.Second))
	}

	clock.Follow(new(median(now, others)))
	offset := clock.Offset()
	wrong := offset != 0
	switch {
	case t.wrong.Swap(wrong) == wrong:
	case wrong:
		t.log.Error("this machine's clock is wrong, so the node goes by the cluster's; set the clock", "ahead_by", offset.Round(time.Second))
	default:
		t.log.Info("this machine's clock agrees with the cluster's again")
	}
	return nil
}

// otherClocks returns the clocks to go by besides this node's, and how many machines they speak for.
// Where the nodes run NATS themselves, the leader's clock is one of theirs, and so only breaks a tie.
func (t *timekeeper) otherClocks(peers []clock.Reading, leader clock.Reading) (clocks []clock.Reading, witnesses int) {
	switch {
	case t.own == nil:
		return append(peers, leader), len(peers) + 1
	case len(peers) > 0 && len(peers)%2 == 0:
		return peers, len(peers)
	default:
		return append(peers, leader), len(peers)
	}
}

// median returns the middle one of the clocks. The machine's own counts if that makes their number odd.
func median(now time.Time, others []clock.Reading) clock.Reading {
	if len(others)%2 == 0 {
		others = append(others, clock.Reading{Time: now, Taken: now})
	}
	slices.SortFunc(others, func(a, b clock.Reading) int { return a.At(now).Compare(b.At(now)) })
	return others[len(others)/2]
}

// readingSince takes an answer that has just come to have been given half way.
func readingSince(asked, answer time.Time) (r clock.Reading, inTime bool) {
	took := time.Since(asked)
	return clock.Reading{Time: answer, Taken: asked.Add(took / 2)}, took <= clockPatience
}

func (t *timekeeper) readLeaderClock(ctx context.Context) (clock.Reading, error) {
	asked := time.Now()
	stream, err := t.js.Stream(ctx, t.config.Cluster.Name)
	if err != nil {
		return clock.Reading{}, err
	}
	r, inTime := readingSince(asked, stream.CachedInfo().TimeStamp)
	if !inTime {
		return r, errors.New("it answers too slowly")
	}
	return r, nil
}

// readPeerClocks returns those of the peers that answer in time.
func (t *timekeeper) readPeerClocks(ctx context.Context) (readings []clock.Reading) {
	peers := slices.DeleteFunc(t.peers.running(), func(a announcement) bool { return a.level() == member.First })
	if len(peers) == 0 {
		return nil
	}
	answers, err := t.conn.SubscribeSync(t.conn.NewInbox())
	if err != nil {
		return nil
	}
	defer func() { _ = answers.Unsubscribe() }() // fails only once the connection is closed
	ctx, cancel := context.WithTimeout(ctx, clockPatience)
	defer cancel()

	asked := time.Now()
	_ = t.conn.PublishRequest(t.subject("clock"), answers.Subject, nil) // without NATS, nobody answers
	for range peers {
		answer, err := answers.NextMsgWithContext(ctx)
		if err != nil {
			break
		}
		millis, err := strconv.ParseInt(string(answer.Data), 10, 64)
		if r, inTime := readingSince(asked, time.UnixMilli(millis)); inTime && err == nil {
			readings = append(readings, r)
		}
	}
	return readings
}
