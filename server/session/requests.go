package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/server/admit"
)

const (
	// stallTime is how long a request may keep the reader's goroutine. Nearly all take microseconds,
	// so they cost no goroutine of their own, and nothing passes them.
	stallTime = 250 * time.Millisecond

	maxBacklogBytes = 64 << 10 // the reader stops reading while this much waits behind a stalled request
	requestBytes    = 256      // what a request counts for, beyond its frame
)

// A Kind says which requests may pass one that has stalled.
type Kind uint8

// The kinds of request.
const (
	Ordered Kind = iota // waits for all that came before it
	Opening             // the same, but it only opens a channel, which no earlier delivery depends on
	Verdict             // on a delivery, with nothing to publish; it passes those that are Opening
	Ping                // changes nothing, and passes any
)

// A Request is one thing that a client has asked for.
type Request struct {
	Kind  Kind
	Bytes int         // of its frame
	Share admit.Share // released once it has run or been dropped
	// Run carries it out and replies. It returns an error only if ctx ended before anything had happened.
	Run func(ctx context.Context) error
}

// Requests runs a client's requests one at a time and in order, without keeping its reader from reading.
//
// A request runs on the reader's goroutine. If it stalls, as during an election, [Session.Tick] has
// another goroutine become the reader. What that one reads joins a backlog, which the first works off.
type Requests struct {
	session *Session

	// Guarded by the session.
	began   instant  // when the request on the reader's goroutine did; zero if there is none
	kind    Kind     // of that request
	backlog *backlog // nil unless a request has stalled
}

type backlog struct {
	requests  []Request // the first is running
	bytes     int
	room      sync.Cond
	abandoned bool // the connection has ended
}

func (b *backlog) add(r Request) {
	b.requests = append(b.requests, r)
	b.bytes += r.Bytes + requestBytes
}

func (b *backlog) removeFirst() {
	b.bytes -= b.requests[0].Bytes + requestBytes
	b.requests = slices.Delete(b.requests, 0, 1)
	b.room.Signal()
}

func (b *backlog) letsPass(kind Kind) bool {
	return kind == Ping || kind == Verdict && !slices.ContainsFunc(b.requests, func(r Request) bool { return r.Kind != Opening })
}

// AwaitRoom holds the reader back while too many requests, outcomes or replies wait.
func (q *Requests) AwaitRoom() {
	s := q.session
	s.mu.Lock()
	for q.backlog != nil && q.backlog.bytes >= maxBacklogBytes {
		q.backlog.room.Wait()
	}
	s.mu.Unlock()
	s.Outbox.awaitRoom()
}

// Do runs r, or adds it to the backlog. Only the reader calls it, and it reports whether its goroutine is still the reader.
func (q *Requests) Do(r Request) (reading bool) {
	s := q.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		r.Share.Release()
		return true
	}
	if q.backlog != nil && q.backlog.letsPass(r.Kind) {
		ctx, cancel := context.WithTimeout(context.Background(), stallTime)
		defer cancel()
		if q.run(ctx, r) == nil {
			return true
		}
	}
	if q.backlog != nil {
		if s.caller.Claims != nil { // the wait may be for the back end, which the payer's other connections need not share
			r.Share.Submitted()
		}
		q.backlog.add(r)
		return true
	}

	q.watch(r.Kind)
	_ = q.run(context.Background(), r)
	q.began = 0
	if q.backlog == nil {
		return true
	}
	for q.backlog.removeFirst(); len(q.backlog.requests) > 0; q.backlog.removeFirst() {
		q.runDelayed(q.backlog.requests[0])
	}
	q.backlog = nil
	return false
}

// runDelayed runs a request of the backlog. The publishes of a client that has left still take effect, which may take
// long. So its subscriptions and ephemeral values go first, and it opens no more channels.
func (q *Requests) runDelayed(r Request) {
	s, abandoned := q.session, q.backlog.abandoned
	if abandoned {
		s.mu.Unlock()
		s.Channels.removeSubscriptions()
		s.disown()
		s.mu.Lock()
	}
	if abandoned && r.Kind == Opening {
		r.Share.Release()
		return
	}
	_ = q.run(context.Background(), r)
}

// run releases the session's lock meanwhile. It drops the request of a client that has been dismissed.
func (q *Requests) run(ctx context.Context, r Request) (err error) {
	s := q.session
	ending := s.deadlines.lapsed(s.caller, instantOf(time.Now()))
	if ending != nil {
		s.dismiss(*ending)
	}
	if !s.dismissed {
		mayAsk := s.caller.Claims != nil
		s.mu.Unlock()
		defer s.mu.Lock()
		if mayAsk && r.Share.Long() {
			r.Share, err = runYielding(ctx, r.Run, r.Share)
		} else {
			err = r.Run(ctx)
		}
	}
	if err == nil {
		r.Share.Release()
	}
	return err
}

// runYielding runs a request that gives up the turn of its share if it waits for the back end, and returns what is left of that share.
func runYielding(ctx context.Context, run func(context.Context) error, share admit.Share) (admit.Share, error) {
	err := run(rights.Yielding(ctx, share.Yield))
	return share, err
}

// watch has the timer look at the request that begins. A client that has yet to show
// a token keeps its reader waiting, since the token decides how much it may send.
func (q *Requests) watch(kind Kind) {
	s := q.session
	if s.caller.Locked() {
		return
	}
	q.began, q.kind = instantOf(time.Now()), kind
	if s.deadlines.request == 0 {
		s.deadlines.request = q.began + stallTime
		s.setTimer()
	}
}

// checkStall begins a backlog if the request on the reader's goroutine has taken too long. The caller holds the session's lock.
func (q *Requests) checkStall(now instant) (stalled bool) {
	s := q.session
	s.deadlines.request = 0
	if q.began == 0 {
		return false
	}
	if now < q.began+stallTime {
		s.deadlines.request = q.began + stallTime
		return false
	}
	q.began, q.backlog = 0, &backlog{room: sync.Cond{L: &s.mu}}
	q.backlog.add(Request{Kind: q.kind})
	return true
}

// Stalled reports whether requests wait behind one that takes long.
func (q *Requests) Stalled() bool {
	q.session.mu.Lock()
	defer q.session.mu.Unlock()
	return q.backlog != nil
}

// Wait returns once no request is left. The reader calls it when there is nothing more to read.
func (q *Requests) Wait() {
	q.session.mu.Lock()
	defer q.session.mu.Unlock()
	for q.backlog != nil {
		q.backlog.abandoned = true
		q.backlog.room.Wait()
	}
}
