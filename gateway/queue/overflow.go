package queue

import "container/heap"

// A watched backlog neither refuses nor drops. It has limits as a guarded one does, and is noted once it is past
// its allowance, so that its owner can be ended. Until then a publish does nothing for it.

// Overflows are the watched backlogs that were past their allowance when last looked at. Any that is past it is
// among them. They are not stored, so apply must ask [Backlog.Overflowed] instead.
type Overflows map[*Backlog]struct{}

// Watch makes b a watched backlog. It comes before [Set.Follow] or [Set.ReadBacklog].
func (b *Backlog) Watch(overflows Overflows) {
	b.overflows = overflows
}

// Overflowed reports whether b is past its allowance.
func (b *Backlog) Overflowed() bool {
	return b.free() < 0
}

// note enters a watched backlog among the overflows, or takes it out.
func (b *Backlog) note(overflowed bool) {
	if overflowed {
		b.overflows[b] = struct{}{}
	} else if len(b.overflows) > 0 {
		delete(b.overflows, b)
	}
}

// watch gives r the limit at which its backlog is next looked at.
func (r *reader) watch(room int64) {
	r.limit = r.queue.level() + room
	heap.Push(&r.queue.watched, r)
}

// Crowd returns how many read the queue in which b has most.
func (b *Backlog) Crowd() (n int) {
	var most int64
	for _, r := range b.readers {
		if bytes := r.unread().Bytes; bytes > most {
			most, n = bytes, len(r.cohort.readers)
		}
	}
	return n
}

// A Scale divides what queues hold among some of their readers, so that an entry counts once however many
// wait for it. The keys are the queues' ids.
type Scale map[uint64]weights

type weights struct {
	longest int64
	sum     float64
}

// Add counts a backlog in.
func (s Scale) Add(b *Backlog) {
	for _, r := range b.readers {
		if bytes := r.unread().Bytes; bytes > 0 {
			w := s[r.queue.id]
			s[r.queue.id] = weights{max(w.longest, bytes), w.sum + float64(bytes)}
		}
	}
}

// Share returns the bytes of a backlog's part, once all have been added.
func (s Scale) Share(b *Backlog) (share float64) {
	for _, r := range b.readers {
		if bytes := r.unread().Bytes; bytes > 0 {
			w := s[r.queue.id]
			share += float64(w.longest) * float64(bytes) / w.sum
		}
	}
	return share
}
