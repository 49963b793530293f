package queue

import (
	"cmp"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// A schedule is the messages whose deliver_at has not come, in one index by time. When a message is due,
// it goes to the tail of the queues that select it then, and of each [remainder] that waits for it.
type schedule struct {
	waiting  Load
	next     moment // none is before this
	released uint64 // how many have left it
	latest   moment // the last of those, by time and seq
}

func (m moment) before(n moment) bool {
	return cmp.Or(cmp.Compare(m.time, n.time), cmp.Compare(m.id, n.id)) < 0
}

func scheduledAddress(m moment) history.Address {
	return history.Address{Kind: history.Scheduled, A: uint64(m.time), B: m.id}
}

func (s *schedule) add(b *history.Batch, e *Entry) {
	at := moment{e.Time, e.Seq}
	if s.waiting.Count == 0 || at.before(s.next) {
		s.next = at
	}
	s.waiting = s.waiting.plus(loadOf(e.Size))
	b.Put(scheduledAddress(at), e)
	b.Pin(e.Seq)
}

func (s *schedule) due() int64 {
	if s.waiting.Count == 0 {
		return 0
	}
	return s.next.time
}

// release passes on the messages that are due.
func (s *schedule) release(b *history.Batch, now int64, budget *Budget, pass func(*Entry)) {
	const work = 4
	b.Walk(scheduledAddress(s.next), func(at history.Address, r *record.Reader) bool {
		e := readEntry(r, 0)
		s.next = moment{e.Time, e.Seq}
		if e.Time > now || r.Damaged {
			return false
		}
		if s.latest.before(s.next) {
			s.latest = s.next
		}
		s.waiting, s.released = s.waiting.minus(loadOf(e.Size)), s.released+1
		pass(&e)
		b.Remove(at)
		b.Unpin(e.Seq)
		return budget.Spend(work)
	})
}

// A Mark stands for the delayed messages that had become due at one moment.
type Mark moment

// Mark returns that of now.
func (s *Set) Mark() Mark {
	return Mark(s.schedule.latest)
}

// WasDue reports whether a message was for consumers to have when the mark was made.
func (mark Mark) WasDue(m *message.Message) bool {
	return !m.Lapsed && (m.DeliverAt == 0 || !moment(mark).before(moment{m.DeliverAt, m.Seq}))
}

// IsScheduled reports whether a message still waits for its time.
func IsScheduled(records history.Records, m *message.Message) bool {
	return m.DeliverAt != 0 && records.Get(scheduledAddress(moment{m.DeliverAt, m.Seq}), func(*record.Reader) {})
}

// PeekDelayed returns up to n of the delayed messages that b is owed, from a time and a seq on. It gives up
// after looking at many others. Unless it got to the end, next is where to go on from.
func (b *Backlog) PeekDelayed(records history.Records, time int64, seq uint64, n int) (entries []Entry, next *Entry) {
	budget := Budget(50_000)
	records.Walk(scheduledAddress(moment{time, seq}), func(_ history.Address, r *record.Reader) bool {
		switch e := readEntry(r, 0); {
		case !budget.Spend(len(b.readers)):
			next = &e
		case !b.owes(&e):
		case len(entries) == n:
			next = &e
		default:
			entries = append(entries, e)
		}
		return next == nil
	})
	return entries, next
}
