package queue

import (
	"math"
	"slices"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Salvage tells what was unread in a damaged store, any of whose records may be lost or out of date.
// In doubt, a message is unread.
type Salvage struct {
	store *history.Store
	set   *Set
}

// NewSalvage reads the queues that are left.
func NewSalvage(store *history.Store) (Salvage, error) {
	set, err := LoadSet(store)
	return Salvage{store, set}, err
}

// Scheduled reports whether a message was still waiting for its time.
func (s Salvage) Scheduled(m *message.Message) (scheduled bool, err error) {
	if m.DeliverAt == 0 {
		return false, nil
	}
	err = s.store.View(func(records history.Records) { scheduled = !s.set.Mark().WasDue(m) || IsScheduled(records, m) })
	return scheduled, err
}

// Remains are what is left of a backlog.
type Remains struct {
	Count uint64 // of its unread messages, as far as that is known

	parts   []remainingPart
	entries map[uint64]bool // by seq
}

// A remainingPart is what one reader had not read.
type remainingPart struct {
	selector       *Selector // nil if the queue is lost
	after, through uint64
	whole          bool // no entry is lost
}

// ReadBacklog undoes [Backlog.AppendTo] as far as it can.
func (s Salvage) ReadBacklog(stored *record.Reader, records history.Records) *Remains {
	remains := &Remains{entries: map[uint64]bool{}}
	for range stored.Count() {
		r, id := readReader(stored)
		part, last := remainingPart{after: r.at.through, through: math.MaxUint64}, position{turn: math.MaxUint64}
		if q := s.set.loading[id]; q != nil {
			r.queue, part.selector = q, &q.selector
			if last.Load = r.last().Load; !r.follows() || q.until != 0 {
				last, part.through = r.last(), r.last().through
			}
		}
		var found uint64
		(&queue{id: id}).walk(records, r.at.turn, func(e *Entry) bool {
			if e.Turn() <= last.turn {
				found++
				remains.entries[e.Seq] = true
			}
			return e.Turn() < last.turn
		})
		expected := last.minus(r.at.Load)
		part.whole = part.selector != nil && found == expected.Count
		remains.parts, remains.Count = append(remains.parts, part), remains.Count+expected.minus(r.taken).Count
	}
	return remains
}

// Patterns returns the consumer's own, and those of the queues that it was leaving. r may be nil.
func (r *Remains) Patterns(own subject.Set) subject.Set {
	all := slices.Clone(own)
	if r != nil {
		for _, p := range r.parts {
			if p.selector != nil {
				all = append(all, p.selector.pattern)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Has reports whether a message that is not scheduled was unread. Selected says whether the consumer's patterns match it.
func (r *Remains) Has(m *message.Message, selected bool) bool {
	for _, p := range r.parts {
		if p.selector == nil && !selected || p.selector != nil && !p.selector.matches(m.Subject, m.Rank) {
			continue
		}
		if m.DeliverAt == 0 && p.after < m.Seq && m.Seq <= p.through || m.DeliverAt != 0 && !p.whole {
			return true
		}
	}
	return r.entries[m.Seq]
}
