package session

import (
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/push"
)

// A client may send without waiting, so its reader stops reading at these backlogs.
const (
	maxReplyBytes = 64 << 10
	maxUnanswered = 4096
)

// An Outbox decides what a client is sent next: replies first, and then its channels in turn.
// One lock guards both, so that a channel's frames come after the reply that opens it and before the one that ends it.
type Outbox struct {
	mu         sync.Mutex  // never held across I/O, nor while calling the gateway
	flushing   bool        // the transport has been woken, and has yet to say that it has flushed
	closed     bool        // nothing more may be queued
	prodded    bool        // the transport is to be woken once more
	mixed      atomic.Bool // it has had channels of different priorities
	turns      turns       // of the channels with something to send
	replies    []byte
	unanswered pending
	room       *sync.Cond // nil until the reader has had to wait

	transport Transport
	codec     *Codec
	long      *longTurn // flusher only; it goes out before anything else
}

// Reply queues frames, which go out before any channel's next.
func (o *Outbox) Reply(frames []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue(frames)
}

// Prod wakes the transport for frames of its own, unless the outbox is closed.
func (o *Outbox) Prod() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.prod()
	}
}

// Congested reports whether so many replies wait that the reader is held back.
func (o *Outbox) Congested() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.replies) >= maxReplyBytes
}

// Stuck reports whether the client has stopped taking its replies.
func (o *Outbox) Stuck() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.replies) >= 16*maxReplyBytes
}

// Closed reports whether the last frames have been queued, and whether they have been gathered too.
func (o *Outbox) Closed() (closed, empty bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.closed, o.closed && len(o.replies) == 0
}

func (o *Outbox) heartbeat() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.replies) < maxReplyBytes {
		o.queue(o.codec.Heartbeat)
	}
}

func (o *Outbox) close(last []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue(last)
	if o.codec.Lingers && !o.closed {
		o.prod()
	}
	o.closed = true
	o.signalRoom()
}

func (o *Outbox) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.replies = nil
}

// A pending counts what waits for the journal.
type pending struct {
	all      int32 // messages and verdicts
	ordinary int32 // requests that an urgent one could pass
}

// expect counts a request that goes to the journal. It reports whether none is there that an urgent one could pass.
func (o *Outbox) expect(verdicts, messages int) (owed pending, alone bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	owed.all, alone = int32(verdicts+messages), o.unanswered.ordinary == 0
	if messages > 0 || !alone {
		owed.ordinary = 1
	}
	o.unanswered.all += owed.all
	o.unanswered.ordinary += owed.ordinary
	return owed, alone
}

// answer undoes expect, and queues a reply in the same step.
func (o *Outbox) answer(owed pending, reply []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue(reply)
	o.unanswered.all -= owed.all
	o.unanswered.ordinary -= owed.ordinary
	o.signalRoom()
}

func (o *Outbox) answered() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unanswered.all == 0
}

// awaitAnswers keeps what follows from passing the session's entries in another lane of the journal.
func (o *Outbox) awaitAnswers() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.unanswered.all > 0 {
		o.wait()
	}
}

func (o *Outbox) awaitRoom() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.closed && (len(o.replies) >= maxReplyBytes || o.unanswered.all >= maxUnanswered) {
		o.wait()
	}
}

// The callers of wait, signalRoom, queue, giveTurn, prod and wake hold mu.

func (o *Outbox) wait() {
	if o.room == nil {
		o.room = sync.NewCond(&o.mu)
	}
	o.room.Wait()
}

func (o *Outbox) signalRoom() {
	if o.room != nil {
		o.room.Broadcast()
	}
}

func (o *Outbox) queue(frames []byte) {
	if !o.closed && len(frames) > 0 {
		o.replies = append(o.replies, frames...)
		o.wake()
	}
}

// giveTurn has ch wait for its turn. One that is still being opened gets it afterwards.
func (o *Outbox) giveTurn(ch *channel) {
	if ch.source != nil && !o.closed {
		o.turns.add(ch)
		o.wake()
	}
}

func (o *Outbox) prod() {
	o.prodded = o.flushing
	o.wake()
}

func (o *Outbox) wake() {
	if !o.flushing {
		o.flushing = true
		o.transport.Wake()
	}
}

// open lets ch take turns with frames from source, after its first ones.
func (o *Outbox) open(ch *channel, source Source, first []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ch.source = source
	o.queue(first)
	o.giveTurn(ch)
}

func (o *Outbox) remove(ch *channel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.turns.remove(ch)
}

// nextTurn moves the replies to out and, if another turn is wanted, returns the channel whose turn it is.
func (o *Outbox) nextTurn(out *push.Buffer, first bool) (ch *channel, full bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.replies) > 0 {
		if first {
			out.Limit += len(o.replies) // or a stream of replies would leave the channels no room
		}
		out.Bytes, o.replies = append(out.Bytes, o.replies...), nil
		o.signalRoom()
	}
	if o.turns.empty() || o.closed {
		return nil, false
	}
	if out.Room() <= 0 {
		return nil, true
	}
	return o.turns.take(), false
}

func (o *Outbox) flushed() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushing = false
	if o.prodded || len(o.replies) > 0 || !o.turns.empty() && !o.closed {
		o.prodded = false
		o.wake()
	}
}
