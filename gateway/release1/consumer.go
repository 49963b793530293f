// Package release1 is the consumers of the first feature level. A cluster that still has a node of
// release 1 must apply entries exactly as that node does, so nothing here may change what it stores.
// [Convert] hands the consumers over to package consumer once the level has risen.
//
// A message starts out unread: a count and a cursor stand for all of those. The [Engine]
// opens it when a worker wants more, and from then on it has a record of its own until it
// is acknowledged or dead. After each call, the engine stores what [Consumer.Changes] reports.
package release1

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/subject"
)

// These bound one consumer's memory and one entry's work. Nodes must agree on them.
const (
	maxOpen   = 100_000
	step      = 1024
	stepBytes = 1 << 20
)

// A Consumer is the state of one consumer. It is not safe for concurrent use.
type Consumer struct {
	ID       uint64
	Settings consume.Settings
	Progress

	open    map[uint64]*Message
	changed map[uint64]struct{}
	ended   []Ending

	// These follow from the open messages.
	ready    btree.Set[uint64]
	alarms   *btree.BTreeG[*Message]
	lanes    map[subject.Subject]*Message // under ordered, the newest open message of each subject
	held     map[uint64]int               // by worker
	inFlight int
}

// Progress is what a consumer knows of the messages that are not open.
type Progress struct {
	Cursor       uint64 // the unread messages are all that match past this seq, if Unread is not zero
	Unread       uint64
	FirstExpiry  int64  // when the unread messages must be looked at, since one of them expires; or zero
	LastExpiring uint64 // the seq of the last of them that does

	Deliveries  uint64
	Owner       uint64 // the one worker of an exclusive consumer, once there is one
	Acked       uint64
	DeadLetters uint64
	Dropped     uint64
	Bytes       int64 // of its copies
}

// A Message is an open one: in flight if it has a worker, and otherwise pending.
type Message struct {
	Seq       uint64
	Epoch     uint64
	Subject   subject.Subject
	Size      int64
	ExpiresAt int64
	Copied    bool // it is in the consumer's own store, and perhaps no longer in history
	Redriven  bool // it stands outside its subject's order

	Attempts uint64
	Error    string // of the last failed attempt
	Worker   uint64
	Receipt  uint64 // the number of its last delivery
	Until    int64  // the end of its timeout or its backoff; zero if it has neither

	alarm         int64
	before, after *Message // in its lane
}

// An Ending is a message that is no longer open. With a Reason it is a dead letter.
type Ending struct {
	Message
	Reason consume.Reason
	Time   int64
}

// New returns a consumer that has nothing open.
func New(id uint64, settings consume.Settings) *Consumer {
	earlier := func(a, b *Message) bool { return cmp.Or(cmp.Compare(a.alarm, b.alarm), cmp.Compare(a.Seq, b.Seq)) < 0 }
	return &Consumer{
		ID: id, Settings: settings,
		open: map[uint64]*Message{}, changed: map[uint64]struct{}{},
		alarms: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true}),
		lanes:  map[subject.Subject]*Message{}, held: map[uint64]int{},
	}
}

// Restore adds an open message as it was stored. Those of one subject must come in order.
func (c *Consumer) Restore(m Message) {
	m.before, m.after = nil, nil
	c.open[m.Seq] = &m
	if c.Settings.Ordered && !m.Redriven {
		m.before = c.lanes[m.Subject]
		if m.before != nil {
			m.before.after = &m
		}
		c.lanes[m.Subject] = &m
	}
	c.file(&m)
}

// With returns the consumer under other settings, and c must no longer be used.
func (c *Consumer) With(settings consume.Settings) *Consumer {
	next := New(c.ID, settings)
	next.Progress, next.changed, next.ended = c.Progress, c.changed, c.ended
	if !settings.Exclusive {
		next.Owner = 0
	}
	for _, seq := range slices.Sorted(maps.Keys(c.open)) {
		next.Restore(*c.open[seq])
	}
	return next
}

// Changes reports, once each, the messages that have ended and the open ones that have changed.
func (c *Consumer) Changes(ended func(*Ending), changed func(*Message)) {
	for i := range c.ended {
		ended(&c.ended[i])
	}
	for seq := range c.changed {
		changed(c.open[seq])
	}
	c.ended = nil
	if len(c.changed) > 0 {
		c.changed = map[uint64]struct{}{} // a cleared map would keep its size, and the cost of ranging over it
	}
}

// update lets change alter an open message, and keeps all that follows from it right.
func (c *Consumer) update(m *Message, change func()) {
	c.unfile(m)
	change()
	c.file(m)
	c.changed[m.Seq] = struct{}{}
}

func (c *Consumer) file(m *Message) {
	const atOnce = 1
	switch {
	case m.Worker != 0:
		c.held[m.Worker]++
		c.inFlight++
		m.alarm = m.Until
	case m.Attempts >= c.Settings.MaxAttempts:
		m.alarm = atOnce
	default:
		m.alarm = queue.Earliest(m.Until, m.ExpiresAt)
		if m.Until == 0 && m.before == nil {
			c.ready.Insert(m.Seq)
		}
	}
	if m.alarm != 0 {
		c.alarms.Set(m)
	}
}

func (c *Consumer) unfile(m *Message) {
	if m.alarm != 0 {
		c.alarms.Delete(m)
	}
	if m.Worker == 0 {
		c.ready.Delete(m.Seq)
		return
	}
	c.inFlight--
	c.held[m.Worker]--
	if c.held[m.Worker] == 0 {
		delete(c.held, m.Worker)
	}
}

// close takes m out of the open messages, and lets the next of its lane move up.
func (c *Consumer) close(m *Message) {
	c.unfile(m)
	delete(c.open, m.Seq)
	delete(c.changed, m.Seq)
	if m.before != nil {
		m.before.after = m.after
	}
	switch {
	case m.after != nil:
		c.unfile(m.after)
		m.after.before = m.before
		c.file(m.after)
	case m.before != nil:
		c.lanes[m.Subject] = m.before
	case c.lanes[m.Subject] == m:
		delete(c.lanes, m.Subject)
	}
}
