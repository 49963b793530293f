package queue

import (
	"container/heap"
	"slices"

	"github.com/tidegate/tidegate/history"
)

// Limits say what a consumer drops. A zero field drops nothing.
type Limits struct {
	MaxAgeMS int64
	MaxBytes int64
}

// A cohort is the readers of a queue that have the same limits. It drops for all of them at once, by
// raising its floor. A reader finds out when it next moves, and counts what it has missed.
type cohort struct {
	Limits
	floor   position
	oldest  int64 // no entry that it needs is older
	voids   voids
	readers byPosition

	readerSpace [1]*reader // saves an allocation where there is only one
}

// needed returns the position before which none of its readers needs an entry.
func (c *cohort) needed(q *queue) position {
	return later(later(q.head, c.floor), c.readers[0].at)
}

func (c *cohort) due(q *queue) int64 {
	switch from := c.needed(q); {
	case c.overfull(from) || c.mustCount(q, from):
		return AtOnce
	case c.MaxAgeMS > 0 && from.Count < q.tail.Count:
		return c.oldest + c.MaxAgeMS
	default:
		return 0
	}
}

// drop raises the floor past what is too old or too much.
func (c *cohort) drop(records history.Records, q *queue, marks Marks, now int64, budget *Budget) {
	if due := c.due(q); due == 0 || due > now || *budget <= 0 {
		return
	}
	from := c.needed(q)
	if !c.overfull(from) && c.mustCount(q, from) && !c.count(records, q, marks, budget) {
		return
	}
	q.walk(records, from.turn, func(e *Entry) bool {
		c.oldest = e.Time
		if !c.overfull(from) && (c.MaxAgeMS == 0 || e.Time+c.MaxAgeMS > now) {
			return false
		}
		if c.voids.bytes > 0 && c.void(e, marks) {
			c.voids.bytes = max(0, c.voids.bytes-Cost(e.Size))
		}
		from, c.floor, q.dropped = e.end, e.end, true
		return budget.Spend(1)
	})
}

func (q *queue) addCohort(like cohort) (c *cohort) {
	if len(q.cohorts) == 0 {
		c, q.cohorts = &q.firstCohort, q.cohortSpace[:0]
	} else {
		c = new(cohort)
	}
	*c = like
	c.readers, q.cohorts = c.readerSpace[:0], append(q.cohorts, c)
	return c
}

// enrol puts r into the cohort of its queue that has the given limits.
func (r *reader) enrol(limits Limits) {
	q := r.queue
	if i := slices.IndexFunc(q.cohorts, func(c *cohort) bool { return c.Limits == limits }); i >= 0 {
		r.cohort = q.cohorts[i]
	} else {
		r.cohort = q.addCohort(cohort{Limits: limits})
	}
	heap.Push(&r.cohort.readers, r)
}

// withdraw undoes enrol.
func (r *reader) withdraw() {
	heap.Remove(&r.cohort.readers, int(r.cohortIndex))
	if len(r.cohort.readers) == 0 {
		r.queue.cohorts = slices.DeleteFunc(r.queue.cohorts, func(c *cohort) bool { return c == r.cohort })
	}
}

// byPosition is a heap of readers, with the one that has read least on top.
type byPosition []*reader

func (h byPosition) Len() int           { return len(h) }
func (h byPosition) Less(i, j int) bool { return h[i].at.Count < h[j].at.Count }

func (h byPosition) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].cohortIndex, h[j].cohortIndex = int32(i), int32(j)
}

func (h *byPosition) Push(r any) {
	r.(*reader).cohortIndex = int32(len(*h))
	*h = append(*h, r.(*reader))
}

func (h *byPosition) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
