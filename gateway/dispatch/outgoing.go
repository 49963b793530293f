package dispatch

import (
	"context"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/push"
)

// An Outgoing is what one connection of an MQTT session is to be sent of the session's queue and its share groups.
// It is safe for concurrent use, and sends nothing before Start.
//
// It has copies of the packets in the session's window, which are durable. So all that it decides itself
// is when to send each, and whether its message has lapsed by then.
type Outgoing struct {
	mqtt   *MQTT
	link   entry.MQTTLink
	window int

	// The rest is guarded by the lock of mqtt.
	reader
	waker    push.Waker
	traffic  *traffic // nil while it has none
	copied   uint64   // the number of the latest packet that it knows of
	awaited  uint64   // see [Outgoing.Passed]; zero for none
	reserved int      // places in the window
	idle     bool     // its transport waits to be woken
	blocked  bool     // or waits for a place in the window
	closed   bool
	loading  bool // it is in the list for that, or being loaded
	room     bool // the window could take more of the session's own queue
}

// A Sending is a PUBLISH or a PUBREL.
type Sending struct {
	Message *push.Encoded // nil for a PUBREL
	ID      uint16        // zero at QoS 0
	QoS     uint8
	Dup     bool
	Shared  string // the text of the filter, if it comes from a share group
}

// A Step is what has become of a [Sending].
type Step uint8

// The steps.
const (
	Acked     Step = 1 + iota // the client has sent PUBACK
	Received                  // PUBREC; the PUBREL then comes from Next, once that is durable
	Completed                 // PUBCOMP
	Refused                   // PUBACK or PUBREC, with a reason code of 0x80 or more
	Skipped                   // the listener has not sent it
)

// Start has the waker woken whenever Next has more after it had nothing. The waker must not call o.
func (o *Outgoing) Start(waker push.Waker) {
	o.mqtt.mu.Lock()
	defer o.mqtt.mu.Unlock()
	o.waker, o.idle = waker, true
	o.mqtt.consider(o)
}

// Next returns what to send next, as far as the client's window allows.
func (o *Outgoing) Next() (s Sending, ok bool) {
	return o.NextIf(func(Sending) bool { return true })
}

// NextIf is Next, but a message stays where it is until ready accepts it, and so do those behind it. Whoever makes
// it ready must ask again. Ready is called under a lock that all connections share, and must not call o.
func (o *Outgoing) NextIf(ready func(Sending) bool) (s Sending, ok bool) {
	o.mqtt.mu.Lock()
	defer o.mqtt.mu.Unlock()
	if t := o.traffic; t != nil && o.waker != nil && !o.closed {
		s, ok = t.next(o.window-o.reserved, ready)
	}
	o.idle = false // or a message that is not ready would wake it at once
	o.mqtt.consider(o)
	o.idle = !ok
	return s, ok
}

// Passed returns a seq through which o has sent all that it can, until its client answers. If that
// is less than the one that is awaited, the waker is woken once it is not.
func (o *Outgoing) Passed(awaited uint64) (seq uint64) {
	m := o.mqtt
	m.mu.Lock()
	defer m.mu.Unlock()
	if awaited > m.head && o.awaited <= m.head { // the hub is shown each batch first
		m.early = append(m.early, o)
	}
	seq = o.passed()
	if seq < awaited {
		o.awaited = max(o.awaited, awaited)
	}
	return seq
}

// Answer says what has become of the sending with the given id. It never blocks, so it may be called between two
// calls of Next. An id of zero skips the last sending, if that was at QoS 0.
//
// Unless it is nil, done is called once the step is durable or never will be. It must not block. The outcome's Changed
// is 1 if the id was known. If it was not, done is called before Answer returns. After an error it is not called.
func (o *Outgoing) Answer(_ context.Context, id uint16, step Step, done func(entry.Outcome)) error {
	o.mqtt.mu.Lock()
	t := o.traffic
	if o.mqtt.stopped {
		o.mqtt.mu.Unlock()
		return journal.ErrStopped
	}
	known := t != nil && t.answer(id, step)
	if known && done != nil {
		t.waiting = append(t.waiting, done)
	}
	if known {
		o.mqtt.consider(o)
	}
	o.mqtt.mu.Unlock()
	if !known && done != nil {
		done(entry.Outcome{})
	}
	return nil
}

// Reserve takes a place in the client's window for a message that does not come from Next. If there is none,
// the waker is woken when there is.
func (o *Outgoing) Reserve() bool {
	o.mqtt.mu.Lock()
	defer o.mqtt.mu.Unlock()
	if !o.hasPlace() {
		o.blocked = true
		return false
	}
	o.reserved++
	return true
}

// Unreserve undoes Reserve.
func (o *Outgoing) Unreserve() {
	o.mqtt.mu.Lock()
	defer o.mqtt.mu.Unlock()
	o.reserved--
	o.mqtt.consider(o)
}

// Close ends o. The answers so far still take effect, and what was never sent goes back into its queue.
// Once the journal has applied that, or never will, flushed is called. It must not block.
func (o *Outgoing) Close(flushed func()) {
	o.mqtt.mu.Lock()
	o.close()
	t := o.traffic
	waits := !o.mqtt.stopped && t != nil && (o.proposing || t.owes())
	if waits {
		t.waiting = append(t.waiting, func(entry.Outcome) { flushed() })
		o.mqtt.consider(o)
	}
	o.mqtt.mu.Unlock()
	if !waits {
		flushed()
	}
}

// The callers of the other methods hold the lock.

func (o *Outgoing) close() {
	if o.closed {
		return
	}
	o.closed = true
	o.mqtt.follow(&o.reader, nil)
	if t := o.traffic; t != nil {
		t.stop(o.copied)
	}
	o.mqtt.consider(o)
}

func (o *Outgoing) hasPlace() bool {
	return o.reserved < o.window && (o.traffic == nil || o.reserved+len(o.traffic.sent) < o.window)
}

func (o *Outgoing) busy() *traffic {
	if o.traffic == nil {
		o.traffic = new(traffic)
	}
	return o.traffic
}

// update brings o up to date with its session's window.
func (o *Outgoing) update(w mqttsession.Window, cancelled func(*slot) bool) {
	if o.closed || !w.Serves(o.link.Connection) {
		o.close()
		return
	}
	for p := range w.After(o.copied) {
		s := &slot{Packet: p}
		s.lapsed = p.Seq == 0 || cancelled(s)
		o.busy().add(s)
		o.copied = p.Number
	}
	queue, room := w.Own()
	o.room = room > 0
	o.mqtt.read(&o.reader, queue, queue.Exists() && queue.Ready())
	o.mqtt.consider(o)
}

// hungry reports whether an exchange would get it more.
func (o *Outgoing) hungry() bool {
	return o.ready && o.room && o.waker != nil && !o.closed
}

func (o *Outgoing) passed() (seq uint64) {
	underWay := o.hungry() || o.traffic != nil && len(o.traffic.unsent) > 0
	if underWay && o.hasPlace() {
		return 0
	}
	return o.mqtt.head
}

// wake tells the transport if it has waited for what is there now.
func (o *Outgoing) wake() {
	if o.waker == nil || o.closed {
		return
	}
	arrived := o.awaited != 0 && o.passed() >= o.awaited
	if arrived {
		o.awaited = 0
	}
	if arrived || o.idle && o.traffic != nil && o.traffic.sendable(o.window-o.reserved) || o.blocked && o.hasPlace() {
		o.idle, o.blocked = false, false
		o.waker.Wake()
	}
}

// exchange returns the entry with its answers so far.
func (o *Outgoing) exchange(now int64) proposal {
	t := o.busy()
	e := entry.MQTTExchange{Link: o.link, Time: now, Answers: t.answers, Unsent: t.returnFrom}
	if o.waker != nil && !o.closed {
		e.Limit = o.window + ahead(len(e.Answers))
	}
	receipts, waiting := t.receipts, t.waiting
	t.answers, t.receipts, t.waiting, t.returnFrom = nil, nil, nil, 0
	o.proposing = true
	return proposal{entry: e, done: func(outcome entry.Outcome) {
		o.mqtt.mu.Lock()
		o.proposing = false
		if outcome.Err != nil { // the node is stopping
			o.close()
		}
		t.release(receipts)
		var late []func(entry.Outcome)
		if o.mqtt.stopped { // so no exchange will follow
			late, t.waiting = t.waiting, nil
		}
		o.mqtt.consider(o)
		o.mqtt.mu.Unlock()
		for _, done := range waiting {
			done(entry.Outcome{Changed: 1, Err: outcome.Err})
		}
		for _, done := range late {
			done(entry.Outcome{Err: journal.ErrStopped})
		}
	}}
}

// ahead returns how many messages a client is dealt beyond its window, so that the next is there when it answers.
// An urgent message would wait behind them, so only a client gets any that has just answered many.
func ahead(answers int) int {
	const many, most = 8, 1024
	if answers < many {
		return 0
	}
	return min(2*answers, most)
}
