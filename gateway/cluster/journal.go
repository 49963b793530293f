package cluster

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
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
