// Package queue keeps the messages that consumers have yet to read, at a cost that does not grow with their number.
//
// Consumers that select the same subjects share a queue. A publish adds one small entry to each queue that
// selects it, and a consumer is only a position in each of its queues. Positions carry running totals, so a
// backlog is a subtraction. The entries are in the store, and memory holds none of them.
//
// Like the rest of apply, it has no clock and takes no lock.
package queue

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// AtOnce is the due time of work that need not wait.
const AtOnce = 1

// Earliest returns the earlier of two times, where zero is never.
func Earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// A Budget is the work that an entry of the journal may still do, in records read.
type Budget int

// Spend takes n off, and reports whether any is left.
func (b *Budget) Spend(n int) bool {
	*b -= Budget(n)
	return *b > 0
}

// Cost returns what a message of the given size counts for against max_bytes, with the records that go with it.
func Cost(size int64) int64 {
	const overhead = 128
	return size + overhead
}

// A Load is a number of messages and their [Cost].
type Load struct {
	Count uint64
	Bytes int64
}

func loadOf(size int64) Load {
	return Load{1, Cost(size)}
}

func (l Load) plus(m Load) Load {
	return Load{l.Count + m.Count, l.Bytes + m.Bytes}
}

func (l Load) minus(m Load) Load {
	if m.Count >= l.Count {
		return Load{}
	}
	return Load{l.Count - m.Count, max(0, l.Bytes-m.Bytes)}
}

// A position is a place between two entries of a queue.
type position struct {
	Load           // of all entries before it
	turn    uint64 // of the last of them
	through uint64 // the seq of the last of them that was not delayed
}

func later(a, b position) position {
	if b.Count > a.Count {
		return b
	}
	return a
}

// An Entry stands for a message in a queue.
type Entry struct {
	Seq         uint64
	Subject     subject.Subject
	Size        int64
	Time        int64 // when consumers could first have it
	ExpiresAt   int64
	Rank        message.Rank
	AtLeastOnce bool // it was published at MQTT's QoS 1, and so never goes out at QoS 2
	AtMostOnce  bool // at QoS 0, which is guaranteed only as a deletion
	Delayed     bool // it has come through the schedule, and has a pin
	Erased      bool // its message has gone, and with that its subject and its pin

	endsRun bool // in the record from which it was read
	end     position
}

// EntryOf returns the entry for a message.
func EntryOf(m *message.Message) Entry {
	return Entry{
		Seq: m.Seq, Subject: m.Subject, Size: m.Size(), Time: max(m.Time, m.DeliverAt), ExpiresAt: m.ExpiresAt, Rank: m.Rank,
		AtLeastOnce: m.MQTT.Native() && m.MQTT.QoS(m.Seq) == 1,
		AtMostOnce:  m.MQTT.Native() && m.MQTT.QoS(m.Seq) == 0,
	}
}

// Turn orders the entries of all queues.
func (e *Entry) Turn() uint64 {
	return e.end.turn
}

// letGo ends the entry's hold on its message.
func (e *Entry) letGo(b *history.Batch) {
	switch {
	case e.Erased:
	case e.Delayed:
		b.Unpin(e.Seq)
	default:
		b.Release(e.Seq)
	}
}

// A queue is the entries between its head and its tail. It lasts until its last reader has left and it is empty.
type queue struct {
	id       uint64
	selector Selector
	private  bool   // it has what one consumer found in history, and takes no publishes
	since    uint64 // the newest seq when it was made
	remainder

	head, tail position
	delayed    Load   // scheduled for it
	expiring   uint64 // entries that have an expiry
	erased     uint64 // entries that have ever been erased
	cohorts    []*cohort

	// These are not stored.
	guards
	due             int64
	openRun         int32 // its place in the set's, counted from 1, or zero
	changed         bool
	pushed, dropped bool // in this batch

	// Most queues have one cohort, and this saves them two allocations.
	firstCohort cohort
	cohortSpace [1]*cohort
}

func (q *queue) expiryAddress(time int64, turn uint64) history.Address {
	return history.Address{Kind: history.QueueExpiry, Owner: q.id, A: uint64(time), B: turn}
}

// push adds an entry at the tail. The caller stores it.
func (q *queue) push(b *history.Batch, e *Entry, turn uint64) {
	q.pushed = true
	q.tail.Load, q.tail.turn = q.tail.plus(loadOf(e.Size)), turn
	place := e.Seq
	if e.Delayed {
		b.Pin(e.Seq)
		place = b.State().Head + 1
	} else {
		q.tail.through = e.Seq
	}
	for _, c := range q.cohorts {
		if c.Misfit(e.Size) {
			c.voids.misfit = max(c.voids.misfit, place)
		}
	}
	e.end = q.tail
	if e.ExpiresAt != 0 {
		q.expiring++
		b.Put(q.expiryAddress(e.ExpiresAt, turn), nil)
	}
}

// needed returns the position before which no reader needs an entry.
func (q *queue) needed() position {
	first := q.tail
	for _, c := range q.cohorts {
		if p := c.needed(q); p.Count < first.Count {
			first = p
		}
	}
	return first
}

// release removes the entries that no reader needs, and lets go of their messages. It need not read those that are given.
func (q *queue) release(b *history.Batch, known []Entry, budget *Budget) (found bool) {
	needed := q.needed()
	if q.head.Count == needed.Count || *budget <= 0 {
		return false
	}
	endsRun := true
	remove := func(e *Entry) (more bool) {
		q.head, endsRun = e.end, e.endsRun
		if endsRun {
			b.Remove(q.runAddress(e.end.turn))
		}
		if e.ExpiresAt != 0 {
			q.expiring--
			b.Remove(q.expiryAddress(e.ExpiresAt, e.end.turn))
		}
		e.letGo(b)
		return budget.Spend(1) && q.head.Count < needed.Count
	}
	more := true
	for i := 0; more && i < len(known) && known[i].end.Count == q.head.Count+1; i++ {
		more = remove(&known[i])
	}
	if more {
		q.walk(b, q.head.turn, remove)
	}
	if !endsRun {
		q.cutFirstRun(b)
	}
	return true
}

// holds reports whether q has an entry without a pin for a message whose subject its pattern matches.
func (q *queue) holds(records history.Records, m *message.Message) bool {
	switch {
	case m.Seq <= q.head.through || m.Seq > q.tail.through || !q.selector.accepts(m.Subject, m.Rank):
		return false
	case q.private: // it lacks those that had left history when it was filled
		_, found := q.find(records, m.Seq)
		return found
	default:
		return m.DeliverAt == 0 && !m.Lapsed
	}
}

// nextDue returns when q next needs tidying, or zero.
func (q *queue) nextDue() (due int64) {
	if q.head.Count < q.needed().Count {
		return AtOnce
	}
	for _, c := range q.cohorts {
		due = Earliest(due, c.due(q))
	}
	return due
}
