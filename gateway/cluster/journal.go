package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/protocol"
)

const (
	probeInterval = time.Second // an idle node proves this often that it reaches a majority
	retryPause    = 50 * time.Millisecond
	lastAnswers   = 2 * time.Second // how long a stopping node waits for those that it still owes
)

// transferTime is what a stream message gets on top of the usual wait. Without it, one that is
// only slow would be asked for again and again, and each copy would slow the next.
func transferTime(data []byte) time.Duration {
	return time.Duration(len(data)) * time.Second / (1 << 20)
}

// A journal is a [gateway.Journal] for one unbroken stay in the cluster. It ends with an
// error when the node loses the majority or cannot follow the stream.
type journal struct {
	*gateway.Queue
	member    *Member
	epoch     uint64
	sender    uint64
	mostBytes int64 // of one entry

	place place         // follower only
	known atomic.Uint64 // a seq that the stream is known to have reached

	mu      sync.Mutex
	pending []sent // in the order of their counters
	echo    sender // the newest envelope of this node that has come back from the stream
}

// sent is a group whose envelope is on its way through the stream.
type sent struct {
	counter uint64
	group   gateway.Group
}

func (m *Member) newJournal(s stream, at place) *journal {
	const envelopeBytes = 1 << 10
	j := &journal{
		Queue: gateway.NewQueue(), member: m, epoch: s.origin.epoch, sender: rand.Uint64(), place: at,
		mostBytes: max(m.conn.MaxPayload(), int64(m.config.Limits.BatchBytes)) - envelopeBytes,
	}
	j.known.Store(s.State.LastSeq)
	return j
}

func (j *journal) Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error {
	if size := e.Size(); size > j.mostBytes {
		return protocol.Errorf(protocol.TooLarge, "the batch takes %d bytes in the cluster's stream, which allows %d; split it", size, j.mostBytes)
	}
	return j.Queue.Append(ctx, e, done)
}

func (j *journal) Sync(ctx context.Context) error {
	done := make(chan error, 1)
	if err := j.Append(ctx, entry.Barrier{}, func(o entry.Outcome) { done <- o.Err }); err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *journal) Run(ctx context.Context, apply gateway.Apply) error {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	both, running := errgroup.WithContext(running)
	both.Go(func() error { return j.send(running) })
	both.Go(func() error { return j.follow(running, apply) })

	select {
	case <-running.Done():
	case <-ctx.Done():
		last, cancel := context.WithTimeout(running, lastAnswers)
		_ = j.Sync(last) // whatever it leaves unanswered fails below
		cancel()
	}
	stop()
	err := both.Wait()

	for _, s := range j.pending {
		s.group.Fail()
	}
	j.Abandon()
	return err
}

// send puts the waiting entries into the stream, one envelope at a time so that none overtakes another.
func (j *journal) send(ctx context.Context) error {
	for counter := uint64(1); ; counter++ {
		group := j.next(ctx)
		e := envelope{sender: j.sender, counter: counter, base: j.known.Load(), entries: group.Entries()}
		data := e.encode()
		j.mu.Lock()
		j.pending = append(j.pending, sent{counter, group})
		j.mu.Unlock()

		seq, err := j.publish(ctx, counter, data)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case seq <= e.base:
			return fmt.Errorf("the stream went back from message %d to %d", e.base, seq)
		}
		j.known.Store(seq)
	}
}

// next waits for a group, and returns an empty one when a probe is due.
func (j *journal) next(ctx context.Context) gateway.Group {
	probe := time.NewTimer(min(probeInterval, j.member.config.Cluster.Timeout/4))
	defer probe.Stop()
	for {
		select {
		case <-j.Arrived():
			if group := j.Take(); !group.Empty() {
				return group
			}
			continue
		case <-probe.C:
		case <-ctx.Done():
		}
		return j.Take()
	}
}

// publish repeats data until a majority has it. An attempt that failed may still have been stored.
func (j *journal) publish(ctx context.Context, counter uint64, data []byte) (seq uint64, err error) {
	timeout := j.member.config.Cluster.Timeout
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for subject, since := j.member.journalSubject(j.epoch), time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout/2+transferTime(data))
		ack, err := j.member.js.Publish(attempt, subject, data, jetstream.WithRetryAttempts(0))
		cancel()
		if err == nil {
			return ack.Sequence, nil
		}
		if !sleep(ctx, retryPause) {
			return 0, fmt.Errorf("no majority of NATS has taken a write for %s: %w", timeout, plain(err))
		}
		if seq, ok := j.echoed(counter); ok {
			return seq, nil
		}
		j.member.moveOn(&since)
	}
}

// echoed returns the seq of an envelope that has come back, which confirms it as well as NATS's answer would.
func (j *journal) echoed(counter uint64) (seq uint64, ok bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.echo.seq, j.echo.counter == counter
}

// answer hands outcomes to the group that this node sent with the given counter, or fails it
// if there are none. A later copy of the envelope finds nobody waiting.
func (j *journal) answer(counter uint64, outcomes []entry.Outcome) {
	j.mu.Lock()
	if counter > j.echo.counter {
		j.echo = sender{j.sender, counter, j.place.seq}
	}
	n := 0
	for n < len(j.pending) && j.pending[n].counter <= counter {
		n++
	}
	settled := j.pending[:n]
	j.pending = j.pending[n:]
	j.mu.Unlock()

	for _, s := range settled {
		if s.counter == counter && outcomes != nil {
			s.group.Answer(outcomes)
		} else {
			s.group.Fail()
		}
	}
}
