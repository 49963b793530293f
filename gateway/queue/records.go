package queue

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// These are part of the store's format.

func (l Load) appendTo(dst []byte) []byte {
	return record.AppendUints(dst, l.Count, uint64(l.Bytes))
}

func readLoad(r *record.Reader) Load {
	return Load{r.Uint(), r.Int()}
}

func (p position) appendTo(dst []byte) []byte {
	return record.AppendUints(p.Load.appendTo(dst), p.turn, p.through)
}

func readPosition(r *record.Reader) position {
	return position{readLoad(r), r.Uint(), r.Uint()}
}

func (m moment) appendTo(dst []byte) []byte {
	return record.AppendUints(dst, uint64(m.time), m.id)
}

func readMoment(r *record.Reader) moment {
	return moment{r.Int(), r.Uint()}
}

// AppendTo appends the stored form.
func (mark Mark) AppendTo(dst []byte) []byte {
	return moment(mark).appendTo(dst)
}

// ReadMark undoes [Mark.AppendTo].
func ReadMark(r *record.Reader) Mark {
	return Mark(readMoment(r))
}

// AppendTo appends the stored form, which leaves out the turn.
func (e *Entry) AppendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, e.Seq, uint64(e.Size), uint64(e.Time), uint64(e.ExpiresAt), record.RankCode(e.Rank))
	dst = record.AppendUints(dst, record.Flags(e.Delayed, e.Erased, e.AtLeastOnce, e.AtMostOnce))
	return record.AppendField(record.AppendUints(e.end.Load.appendTo(dst), e.end.through), e.Subject)
}

func readEntry(r *record.Reader, turn uint64) Entry {
	e := Entry{Seq: r.Uint(), Size: r.Int(), Time: r.Int(), ExpiresAt: r.Int(), Rank: r.Rank()}
	r.Flags(&e.Delayed, &e.Erased, &e.AtLeastOnce, &e.AtMostOnce)
	e.end = position{readLoad(r), turn, r.Uint()}
	if e.Erased {
		r.Field()
	} else {
		e.Subject = r.Subject()
	}
	return e
}

func (t *totals) AppendTo(dst []byte) []byte {
	s := &t.schedule
	return s.latest.appendTo(s.next.appendTo(s.waiting.appendTo(record.AppendUints(dst, t.lastID, s.released))))
}

func readTotals(r *record.Reader) totals {
	return totals{lastID: r.Uint(), schedule: schedule{released: r.Uint(), waiting: readLoad(r), next: readMoment(r), latest: readMoment(r)}}
}

func (q *queue) AppendTo(dst []byte) []byte {
	s := &q.selector
	dst = record.AppendUints(dst, record.Flags(q.private, s.ranked), record.RankCode(s.rank), q.since, q.until, q.expiring)
	dst = record.AppendPatterns(record.AppendPatterns(record.AppendField(dst, s.pattern), s.except), q.skip)
	dst = record.AppendUints(q.delayed.appendTo(q.tail.appendTo(q.head.appendTo(dst))), uint64(len(q.cohorts)))
	for _, c := range q.cohorts {
		dst = c.floor.appendTo(record.AppendUints(dst, uint64(c.MaxAgeMS), uint64(c.MaxBytes), uint64(c.oldest)))
		v := &c.voids
		dst = record.AppendUints(dst, uint64(v.bytes), uint64(v.counted), uint64(v.again), v.counting, v.misfit)
	}
	if q.erased != 0 {
		dst = record.AppendUints(dst, q.erased)
	}
	return dst
}

// read undoes [queue.AppendTo].
func (q *queue) read(r *record.Reader) {
	r.Flags(&q.private, &q.selector.ranked)
	q.selector.rank, q.since, q.until, q.expiring = r.Rank(), r.Uint(), r.Uint(), r.Uint()
	q.selector.pattern, q.selector.except, q.skip = subject.Pattern(r.Subject()), r.Patterns(), r.Patterns()
	q.head, q.tail, q.delayed = readPosition(r), readPosition(r), readLoad(r)
	for range r.Count() {
		q.addCohort(cohort{
			Limits: Limits{MaxAgeMS: r.Int(), MaxBytes: r.Int()}, oldest: r.Int(), floor: readPosition(r),
			voids: voids{bytes: r.Int(), counted: r.Int(), again: r.Int(), counting: r.Uint(), misfit: r.Uint()},
		})
	}
	if r.More() {
		q.erased = r.Uint()
	}
}

// AppendTo appends the stored form.
func (b *Backlog) AppendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, uint64(len(b.readers)))
	for _, r := range b.readers {
		dst = record.AppendUints(dst, r.queue.id, record.Flags(r.end != nil, r.erased != 0), r.since, r.sifted)
		dst = r.swept.appendTo(r.taken.appendTo(r.at.appendTo(dst)))
		if r.end != nil {
			dst = r.end.appendTo(dst)
		}
		if r.erased != 0 {
			dst = record.AppendUints(dst, r.erased)
		}
	}
	return dst
}

func readReader(stored *record.Reader) (r reader, queueID uint64) {
	var closing, erased bool
	queueID = stored.Uint()
	stored.Flags(&closing, &erased)
	r = reader{since: stored.Uint(), sifted: stored.Uint(), at: readPosition(stored), taken: readLoad(stored), swept: readMoment(stored)}
	if closing {
		r.end = new(readPosition(stored))
	}
	if erased {
		r.erased = stored.Uint()
	}
	return r, queueID
}

// LoadSet returns the queues of a store. They are of no use until each backlog has
// been through [Set.ReadBacklog], and [Set.Loaded] has been called.
func LoadSet(store *history.Store) (*Set, error) {
	s := NewSet()
	s.loading = map[uint64]*queue{}
	return s, errors.Join(
		store.Each(history.QueueTotals, func(_ history.Address, r *record.Reader) { s.totals = readTotals(r) }),
		store.Each(history.Queue, func(at history.Address, r *record.Reader) {
			s.loading[at.Owner] = s.queues.get(queue{id: at.Owner})
			s.loading[at.Owner].read(r)
		}),
	)
}

// ReadBacklog undoes [Backlog.AppendTo], for a backlog that had the given limits.
func (s *Set) ReadBacklog(stored *record.Reader, b *Backlog, limits Limits) {
	b.guarded = limits.MaxBytes == 0
	for range stored.Count() {
		found, id := readReader(stored)
		r := s.readers.get(found)
		if r.backlog, r.queue = b, s.loading[id]; r.queue == nil {
			stored.Damaged = true
			return
		}
		r.enrol(limits)
		b.readers = append(b.readers, r)
	}
}

// Loaded ends the loading, given each backlog with its allowance.
func (s *Set) Loaded(backlogs iter.Seq2[*Backlog, int64]) error {
	for _, q := range s.loading {
		if slices.ContainsFunc(q.cohorts, func(c *cohort) bool { return len(c.readers) == 0 }) {
			return fmt.Errorf("the readers of queue %d are missing", q.id)
		}
		if len(q.cohorts) > 0 {
			s.index.add(q)
		}
		s.entries += q.tail.Count - q.head.Count
		s.plan(q)
	}
	s.loading = nil
	for b, allowance := range backlogs {
		b.allowance = allowance
		b.share()
	}
	return nil
}
