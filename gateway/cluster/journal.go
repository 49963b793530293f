package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/wait"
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

// A streamJournal is a [journal.Journal] for one unbroken stay in the cluster. It ends with an
// error when the node loses the majority or cannot follow the stream.
type streamJournal struct {
	*journal.Queue
	member  *Member
	epoch   uint64
	sender  uint64
	counter uint64 // of the last envelope; sender only

	enrolled chan struct{} // closed once the node has caught up and is a member
	known    atomic.Uint64 // a seq that the stream is known to have reached
	claim    atomic.Pointer[claim]
	reached  atomic.Uint64 // the seq of the message that is being applied, or was last
	serving  atomic.Bool   // from before it is enrolled until it ends; whoever serves has synced since

	current atomic.Pointer[time.Time] // the node has applied all that was in the stream then; nil until it knows

	// Follower only.
	store    *history.Store
	position streamPosition
	live     bool // an envelope of its own has come back, so what follows that is from nodes that run now
	audit    audit

	mu      sync.Mutex
	pending []sent // in the order of their counters
	echo    sender // the newest envelope of this node that has come back from the stream
}

// sent is a group whose envelope is on its way through the stream.
type sent struct {
	counter uint64
	group   journal.Group
	bytes   int64
	time    time.Time
}

// A rejected envelope is one that repeating would not get into the stream. The error is for its publisher.
type rejected struct {
	error
	mayBeStored bool // by an earlier attempt, which went unanswered
}

func (m *Member) newJournal(s stream, store *history.Store, at streamPosition) *streamJournal {
	j := &streamJournal{
		Queue: journal.NewQueue(), member: m, epoch: s.origin.epoch, sender: rand.Uint64(), store: store, position: at,
		enrolled: make(chan struct{}),
	}
	j.known.Store(s.State.LastSeq)
	j.reached.Store(at.seq)
	j.claim.Store(new(claim))
	return j
}

func (j *streamJournal) Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error {
	if err := checkLevel(j.member.state.Load(), e); err != nil {
		return err
	}
	return j.Queue.Append(ctx, e, done)
}

// Sync also waits until the node is a member, so that its policy counts before it serves anyone.
func (j *streamJournal) Sync(ctx context.Context) error {
	select {
	case <-j.enrolled:
		return j.Barrier(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commit waits until this node has applied e.
func (j *streamJournal) commit(ctx context.Context, e entry.Entry) error {
	_, err := journal.Commit(ctx, j, e)
	return err
}

func (j *streamJournal) Run(ctx context.Context, apply journal.Apply) error {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer j.serving.Store(false)
	parts, running := errgroup.WithContext(running)
	parts.Go(func() error { return j.send(running) })
	parts.Go(func() error { return j.follow(running, apply) })
	parts.Go(func() error { return j.member.replicas.watch(running) })
	parts.Go(func() error { return j.stayEnrolled(running) })
	parts.Go(func() error {
		j.member.clocks.run(running)
		return nil
	})

	select {
	case <-running.Done():
	case <-ctx.Done():
		last, cancel := context.WithTimeout(running, lastAnswers)
		j.finish(last)
		cancel()
	}
	stop()
	err := parts.Wait()

	for _, s := range j.pending {
		s.group.Fail()
	}
	j.Abandon()
	return err
}

// finish waits until all that was accepted is answered, or ctx ends.
func (j *streamJournal) finish(ctx context.Context) {
	for {
		waiting := j.Waiting()
		if j.Barrier(ctx) != nil || !waiting {
			return
		}
	}
}

// send puts the waiting entries into the stream, one envelope at a time so that none overtakes another.
func (j *streamJournal) send(ctx context.Context) error {
	for {
		err := j.sendGroup(ctx, j.next(ctx))
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func takesNoWrites(cause error) error {
	return fmt.Errorf("NATS is running, but takes no writes: %w", cause)
}

// sendGroup sends a group as one envelope. If NATS will not have that, it sends each half, so that an
// entry is rejected only for its own size. One half of a single entry is a probe: if that is rejected too,
// the node cannot go on.
func (j *streamJournal) sendGroup(ctx context.Context, group journal.Group) error {
	err := j.sendEnvelope(ctx, group)
	r, ok := errors.AsType[rejected](err)
	if !ok {
		return err
	}
	switch {
	case group.Empty():
		return takesNoWrites(r.error)
	case r.mayBeStored: // a probe's return settles it, as it does any envelope that went missing
		return j.sendGroup(ctx, journal.Group{})
	}
	j.withdraw()
	first, second := group.Halves()
	if second.Empty() {
		first.Answer([]entry.Outcome{{Err: r.error}})
	} else if err := j.sendGroup(ctx, first); err != nil {
		second.Fail()
		return err
	}
	return j.sendGroup(ctx, second)
}

// sendEnvelope returns once a majority has the group. Whatever the outcome, the group is left pending.
func (j *streamJournal) sendEnvelope(ctx context.Context, group journal.Group) error {
	j.counter++
	e := envelope{sender: j.sender, counter: j.counter, base: j.known.Load(), claim: *j.claim.Load(), entries: group.Entries()}
	data := e.encode()
	j.mu.Lock()
	j.pending = append(j.pending, sent{e.counter, group, int64(len(data)), time.Now()})
	j.mu.Unlock()

	seq, err := j.publish(ctx, e.counter, data)
	switch {
	case err != nil:
		return err
	case seq <= e.base:
		return fmt.Errorf("the stream went back from message %d to %d", e.base, seq)
	}
	j.known.Store(seq)
	return nil
}

// withdraw takes back the newest pending group, of which the stream has no copy.
func (j *streamJournal) withdraw() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending = j.pending[:len(j.pending)-1]
}

// outrunning reports whether the newest pending envelope could push an earlier one out of the stream unread,
// or would leave an urgent entry much to wait behind.
// A probe always goes, since only its return settles an envelope that went missing.
func (j *streamJournal) outrunning() bool {
	const maxAhead = 2 << 20
	j.mu.Lock()
	defer j.mu.Unlock()
	var bytes int64
	for _, s := range j.pending {
		bytes += s.bytes
	}
	return len(j.pending) > 1 && !j.pending[len(j.pending)-1].group.Empty() && bytes > min(maxAhead, j.member.streams.capacity.unreadBytes())
}

// next waits for a group, and returns an empty one when a probe is due.
func (j *streamJournal) next(ctx context.Context) journal.Group {
	probe := time.NewTimer(min(probeInterval, j.member.config.Cluster.Timeout/4))
	defer probe.Stop()
	for {
		select {
		case <-j.Arrived():
			group := j.Take()
			if !group.Empty() {
				return group
			}
			continue
		case <-probe.C:
		case <-ctx.Done():
		}
		return j.Take()
	}
}

// publish repeats data until a majority has it or it is [rejected]. An attempt that failed may still have been stored.
func (j *streamJournal) publish(ctx context.Context, counter uint64, data []byte) (seq uint64, err error) {
	if err := j.member.streams.checkSize(ctx, int64(len(data))); err != nil {
		return 0, rejected{error: err}
	}
	for j.outrunning() {
		if !wait.Sleep(ctx, time.Millisecond) {
			return 0, ctx.Err()
		}
	}

	timeout := j.member.config.Cluster.Timeout
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	subject, since := j.member.streams.journalSubject(j.epoch), time.Now()
	for repeat := false; ; repeat = true {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout/2+transferTime(data))
		ack, err := j.member.js.Publish(attempt, subject, data, jetstream.WithRetryAttempts(0))
		cancel()
		if err == nil {
			return ack.Sequence, nil
		}
		if cause := j.member.streams.rejection(err); cause != nil {
			return 0, rejected{cause, repeat}
		}
		if j.member.conn.IsClosed() {
			return 0, err
		}
		if !wait.Sleep(ctx, retryPause) {
			return 0, fmt.Errorf("no majority of NATS has taken a write for %s: %w", timeout, plain(err))
		}
		if seq, ok := j.echoed(counter); ok {
			return seq, nil
		}
		j.member.moveOn(&since)
	}
}

// echoed returns the seq of an envelope that has come back, which confirms it as well as NATS's answer would.
func (j *streamJournal) echoed(counter uint64) (seq uint64, ok bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.echo.seq, j.echo.counter == counter
}

// answer hands outcomes to the group that this node sent with the given counter, or fails it
// if there are none. A later copy of the envelope finds nobody waiting.
func (j *streamJournal) answer(counter uint64, outcomes []entry.Outcome) {
	j.mu.Lock()
	if counter > j.echo.counter {
		j.echo = sender{j.sender, counter, j.position.seq}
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
			j.current.Store(new(s.time))
			s.group.Answer(outcomes)
		} else {
			s.group.Fail()
		}
	}
}
