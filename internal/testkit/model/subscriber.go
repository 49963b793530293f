package model

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A subscriber is a client that follows the protocol's two rules, reconnects for ever, and records what it gets.
type subscriber struct {
	patterns subject.Set
	last     int
	token    string
	stop     func()

	mu        sync.Mutex
	changed   sync.Cond
	socket    testkit.Link
	isStalled bool
	cursor    string
	view      map[subject.Subject]int
	mentioned map[subject.Subject]bool
	live      bool
	log       []received
}

// received is a frame and the moments between which the server made it.
type received struct {
	testkit.Frame
	from, through int
	view          map[subject.Subject]int // after a synced
}

func (r *run) addSubscriber() {
	r.startSubscriber(&subscriber{patterns: pick(r.rng, selections), last: pick(r.rng, []int{0, 0, 3, 200})})
}

func (r *run) startSubscriber(s *subscriber) {
	s.view = map[subject.Subject]int{}
	s.token, s.changed.L = r.target.Token("reader", s.patterns...), &s.mu
	r.subscribers = append(r.subscribers, s)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	node := r.rng.IntN(1 << 20)
	running.Go(func() {
		for ; ctx.Err() == nil; node++ {
			s.connect(ctx, r, r.target.URL(node), node%2 == 0)
			time.Sleep(5 * time.Millisecond)
		}
	})
	s.stop = func() {
		cancel()
		s.stall(false)
		running.Wait()
	}
}

func (r *run) stopSubscribers() {
	for _, s := range r.subscribers {
		s.stop()
	}
}

// connect takes WebSocket and gRPC in turn, so that each resumes from the other's cursors.
func (s *subscriber) connect(ctx context.Context, r *run, url string, grpc bool) {
	from := int(r.settled.Load())
	socket, err := testkit.API{URL: url, Token: s.token}.TryLink(ctx, grpc)
	if err != nil {
		return
	}
	defer socket.Cut()
	s.mu.Lock()
	s.socket, s.live = socket, false
	request := testkit.JSON{"op": "subscribe", "id": 1, "subjects": s.patterns, "last": s.last, "cursor": s.cursor}
	s.mu.Unlock()

	for err = socket.TrySend(request); err == nil; {
		var f testkit.Frame
		if f, err = socket.TryNext(ctx); err == nil {
			s.receive(received{Frame: f, from: from, through: int(r.begun.Load())})
		}
	}
}

func (s *subscriber) receive(f received) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.Cursor != "" {
		s.cursor = f.Cursor
	}
	name := subject.Subject(f.Subject)
	switch f.Op {
	case "subscribed", "resync", "behind":
		s.mentioned, s.live = map[subject.Subject]bool{}, false
	case "message":
		if f.Retained == nil {
			s.view[name], s.mentioned[name] = valueOf(f.Frame), true
		}
	case "synced":
		maps.DeleteFunc(s.view, func(name subject.Subject, _ int) bool { return f.Full && !s.mentioned[name] })
		f.view, s.live = maps.Clone(s.view), true
	}
	s.log = append(s.log, f)

	s.changed.Broadcast()
	for s.isStalled {
		s.changed.Wait()
	}
}

func (s *subscriber) cut() {
	s.mu.Lock()
	socket := s.socket
	s.mu.Unlock()
	if socket != nil {
		socket.Cut()
	}
}

func (s *subscriber) stalled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isStalled
}

func (s *subscriber) stall(stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isStalled = stalled
	s.changed.Broadcast()
}

func (s *subscriber) hasFrame() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.log) > 0
}

// await reports whether s comes to be live with the given events in its view before ctx ends.
func (s *subscriber) await(ctx context.Context, events []event) bool {
	defer context.AfterFunc(ctx, func() { s.stall(false) })()
	lacks := func(e event) bool { return s.patterns.Match(e.subject) && s.view[e.subject] != e.value }

	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil && (!s.live || slices.ContainsFunc(events, lacks)) {
		s.changed.Wait()
	}
	return ctx.Err() == nil
}
