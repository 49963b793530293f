package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

// A Job is what the workers of a [Shift] do.
type Job struct {
	Consumer string
	Token    string
	URL      func(choice int) string // as in [Target]
	Ordered  bool                    // the consumer is, so check that

	// Mishaps is how many of a thousand deliveries meet each of these: a nack, silence,
	// a worker that dies before its ack, and one that dies just after.
	Mishaps int
	// Output, if set, returns what to publish with an ack, or false for a message that always fails.
	Output func(testkit.Frame) ([]testkit.JSON, bool)
}

// A Shift is unreliable workers that reconnect for ever, and check all that they are given.
type Shift struct {
	job     Job
	workers []*rand.Rand // each one's luck
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	messages map[uint64]*handled
	newest   map[string]*handled // by subject
	faults   []string
	repeats  int
	highest  uint64 // of the seqs seen
	reviewed uint64 // the messages through this seq are forgotten
}

// handled is what the workers know of one message.
type handled struct {
	first    testkit.Frame
	attempts []int
	ackSent  bool
	firsts   int // confirmations that said it was no duplicate
}

// StartShift starts so many workers, each on another node where there are enough. They end with the test.
func StartShift(t *testing.T, job Job, workers int, seed uint64) *Shift {
	s := &Shift{job: job, messages: map[uint64]*handled{}, newest: map[string]*handled{}}
	for i := range workers {
		s.workers = append(s.workers, rand.New(rand.NewPCG(seed, uint64(i))))
	}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *Shift) start() {
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	for i, rng := range s.workers {
		s.running.Go(func() {
			for node := i; ctx.Err() == nil; node++ {
				s.work(ctx, s.job.URL(node), node%2 == 0, rng)
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
}

func (s *Shift) stop() {
	s.cancel()
	s.running.Wait()
}

// restart is [Target.Restart] under working workers.
func (s *Shift) restart(target Target, rng *rand.Rand) (lostPower bool) {
	stopped := false
	lostPower = target.Restart(rng, func() {
		s.stop()
		stopped = true
	})
	if stopped {
		s.start()
	}
	return lostPower
}

// work lasts for one connection. It gives up on a node that has gone silent.
func (s *Shift) work(ctx context.Context, url string, grpc bool, rng *rand.Rand) {
	const silence = 3 * time.Second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	socket, err := testkit.API{URL: url, Token: s.job.Token}.TryLink(ctx, grpc)
	if err != nil {
		return
	}
	defer socket.Cut()

	for err = socket.TrySend(testkit.JSON{"op": "consume", "id": 1, "consumer": s.job.Consumer, "max_in_flight": 50}); err == nil; {
		var f testkit.Frame
		f, err = socket.TryNext(ctx)
		watchdog.Reset(silence)
		switch {
		case f.Op == "ok":
			s.confirmed(f)
		case f.Op == "error" && !f.Retry:
			s.mu.Lock()
			s.fault("a worker got %s", f)
			s.mu.Unlock()
		case f.Op == "error":
			return
		case f.Op == "message":
			alive := s.handle(socket, f, rng)
			if !alive {
				return
			}
		}
	}
}

func (s *Shift) handle(socket testkit.Link, f testkit.Frame, rng *rand.Rand) (alive bool) {
	const (
		nacks = iota
		saysNothing
		diesBefore
		diesAfter
	)
	mishap, ack, healthy := rng.IntN(1000)/s.job.Mishaps, testkit.JSON{"ref": f.Seq}, true
	if s.job.Output != nil {
		ack["publish"], healthy = s.job.Output(f)
	}
	acks := healthy && mishap >= diesAfter
	s.received(f, acks)
	switch {
	case acks:
		return socket.TrySend(testkit.Verdict("ack", f, ack)) == nil && mishap != diesAfter
	case !healthy || mishap == nacks:
		return socket.TrySend(testkit.Verdict("nack", f, testkit.JSON{"error": "it failed"})) == nil
	default:
		return mishap == saysNothing
	}
}

func (s *Shift) fault(format string, args ...any) {
	s.faults = append(s.faults, fmt.Sprintf(format, args...))
}

func (s *Shift) received(f testkit.Frame, acks bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.Seq <= s.reviewed {
		s.fault("%s came long after it was acknowledged", f)
		return
	}
	s.highest = max(s.highest, f.Seq)
	m := s.messages[f.Seq]
	if m == nil {
		m = &handled{first: f}
		before := s.newest[f.Subject]
		if s.job.Ordered && before != nil && (before.first.Seq > f.Seq || !before.ackSent) {
			s.fault("%s came before %s was acknowledged, or out of order", f, before.first)
		}
		s.messages[f.Seq], s.newest[f.Subject] = m, m
	} else {
		s.repeats++
	}
	if f.MessageID != m.first.MessageID || slices.Contains(m.attempts, f.Attempt) {
		s.fault("%s came after %s and the attempts %v", f, m.first, m.attempts)
	}
	m.attempts, m.ackSent = append(m.attempts, f.Attempt), m.ackSent || acks
}

func (s *Shift) confirmed(ok testkit.Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.messages[uint64(ok.Ref)]
	if m != nil && !ok.Duplicate {
		m.firsts++
		if m.firsts > 1 {
			s.fault("two acks of %s were each the first", m.first)
		}
	}
}

// Deliveries returns how many the workers have had.
func (s *Shift) Deliveries() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen() + s.repeats
}

func (s *Shift) seen() int {
	return int(s.reviewed) + len(s.messages)
}

// Review is for a long run with a consumer of every message. It returns the first promise that is broken so far.
// All but the newest messages must have been acknowledged, and are forgotten.
func (s *Shift) Review(newest uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.reviewed+newest < s.highest; s.reviewed++ {
		seq := s.reviewed + 1
		m := s.messages[seq]
		if m == nil || !m.ackSent {
			s.fault("no worker has acknowledged seq %d, and they have got to %d", seq, s.highest)
		}
		delete(s.messages, seq)
	}
	if len(s.faults) > 0 {
		return errors.New(s.faults[0])
	}
	return nil
}

// Finish waits until the consumer has the given counts, and stops the workers. It fails the test
// if they saw a promise broken or did not see every message, and returns the messages by seq.
func (s *Shift) Finish(t *testing.T, admin testkit.API, want testkit.Counts) map[uint64]testkit.Frame {
	t.Helper()
	admin.T = t
	admin.AwaitCounts(s.job.Consumer, want)
	s.stop()
	if len(s.faults) > 0 || s.seen() != want.Acked+want.DeadLetters {
		t.Errorf("the workers saw %d messages, want %+v; %d faults: %q", s.seen(), want, len(s.faults), s.faults[:min(3, len(s.faults))])
	}
	t.Logf("%d messages were consumed, with %d redeliveries", s.seen(), s.repeats)
	seen := make(map[uint64]testkit.Frame, len(s.messages))
	for seq, m := range s.messages {
		seen[seq] = m.first
	}
	return seen
}
