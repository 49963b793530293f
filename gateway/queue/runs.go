package queue

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
)

// What one entry of the journal adds to a queue is stored in runs. A run is one record, filed under the turn of
// its last entry, so a batch of messages costs the store a few writes. No run has anything from before the queue's head.

// maxRun bounds the entries of a run, and so what is read and written again for the sake of one of them.
const maxRun = 32

// A run is entries in their stored form.
type run []byte

// AppendTo appends the stored form.
func (r *run) AppendTo(dst []byte) []byte {
	return append(dst, *r...)
}

func (r *run) add(e *Entry) {
	*r = e.AppendTo(record.AppendUints(*r, e.Turn()))
}

// readInRun undoes [run.add].
func readInRun(r *record.Reader) Entry {
	e := readEntry(r, r.Uint())
	e.endsRun = !r.More()
	return e
}

func (q *queue) runAddress(turn uint64) history.Address {
	return history.Address{Kind: history.QueueRun, Owner: q.id, A: turn}
}

// walk visits the entries past a turn, until visit returns false.
func (q *queue) walk(records history.Records, after uint64, visit func(*Entry) bool) {
	var e Entry
	records.Walk(q.runAddress(after+1), func(_ history.Address, r *record.Reader) bool {
		for r.More() {
			e = readInRun(r)
			if r.Damaged || e.Turn() > after && !visit(&e) {
				return false
			}
		}
		return true
	})
}

// find returns the entry that has a turn, if q has one. It may be called during a walk.
func (q *queue) find(records history.Records, turn uint64) (e Entry, found bool) {
	if turn <= q.head.turn || turn > q.tail.turn {
		return e, false
	}
	records.First(q.runAddress(turn), func(r *record.Reader) {
		for e.Turn() < turn && r.More() {
			e = readInRun(r)
		}
	})
	return e, e.Turn() == turn
}

// cutFirstRun takes what is before the head out of its run.
func (q *queue) cutFirstRun(b *history.Batch) {
	b.Walk(q.runAddress(q.head.turn), func(at history.Address, r *record.Reader) bool {
		for passed := uint64(0); passed < q.head.turn && r.More(); {
			e := readInRun(r)
			passed = e.Turn()
		}
		b.Put(at, new(run(r.Rest)))
		return false
	})
}

// openRuns are the runs to which the present entry of the journal may add more. Nothing can read them yet.
type openRuns []openRun

type openRun struct {
	run
	queue *queue
	count int
}

// add follows [queue.push].
func (runs *openRuns) add(b *history.Batch, q *queue, e *Entry) {
	if q.openRun == 0 {
		runs.open(q)
	}
	r := &(*runs)[q.openRun-1]
	r.add(e)
	r.count++
	if r.count == maxRun {
		r.store(b)
	}
}

// open uses the memory of an earlier run, if there is one.
func (runs *openRuns) open(q *queue) {
	if n := len(*runs); n < cap(*runs) {
		*runs = (*runs)[:n+1]
	} else {
		*runs = append(*runs, openRun{})
	}
	q.openRun = int32(len(*runs))
	(*runs)[q.openRun-1].queue = q
}

func (r *openRun) store(b *history.Batch) {
	if r.count > 0 {
		b.Put(r.queue.runAddress(r.queue.tail.turn), &r.run)
	}
	r.run, r.count = r.run[:0], 0
}

// end stores them all.
func (runs *openRuns) end(b *history.Batch) {
	for i := range *runs {
		r := &(*runs)[i]
		r.store(b)
		r.queue.openRun = 0
	}
	*runs = (*runs)[:0]
}

// Gather says whether what is added to the queues from now on may share runs. It must be turned off
// before a shared queue is read, and before the journal's entry ends, or the runs would depend on the groups.
func (s *Set) Gather(on bool) {
	s.gathering = on
	s.runs.end(s.batch)
}
