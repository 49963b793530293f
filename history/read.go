package history

import (
	"fmt"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A messageReader finds messages in history. Any goroutine may use it.
type messageReader struct {
	*database
	*subjectIndex
}

// A Range is the messages of some subjects whose seq is past After and at most Through.
type Range struct {
	Patterns subject.Set
	After    uint64
	Through  uint64
}

// The most that one page of a read does.
const (
	pageMessages  = 512      // found through the index
	pageScanBytes = 4 << 20  // looked at by a scan
	pageCompared  = 64 << 10 // comparisons of a subject with a pattern
)

// Read visits one page of the range, oldest first, until visit returns false. It
// returns the seq that it got to, from which the next page goes on; a page may be
// empty. A message is valid only during its visit. Read skips what has been trimmed:
// see [Store.Gap].
func (s messageReader) Read(r Range, visit func(*message.Message) bool) (reached uint64, err error) {
	return s.readPage(s.read, r, visit)
}

func (x *subjectIndex) readPage(lend func(func(*pebble.Iterator) error) error, r Range, visit func(*message.Message) bool) (reached uint64, err error) {
	through := r.Through
	if x.dearToPlan(r) { // and a scan may well find the messages close together
		sparse := false
		err = lend(func(it *pebble.Iterator) (err error) {
			r.After, sparse, err = x.scanDense(it, r, visit)
			return err
		})
		if err != nil || !sparse {
			return r.After, err
		}
	}
	names, merged := x.plan(&r, pageMessages)
	if merged && len(names) == 0 {
		return through, nil
	}
	err = lend(func(it *pebble.Iterator) (err error) {
		if merged {
			reached, err = readMerged(it, r, names, visit)
		} else {
			compared := 0
			reached, err = scan(it, r.After, r.Through, func(m *message.Message) bool {
				compared += len(r.Patterns)
				return (!x.selects(&r, m) || visit(m)) && compared < pageCompared
			})
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("read history after %d: %w", r.After, err)
	}
	return reached, nil
}

// Scan is [Store.Read] for all subjects. It also visits the trimmed messages that are kept: see [Store.Trimmed].
func (s messageReader) Scan(after, through uint64, visit func(*message.Message) bool) (reached uint64, err error) {
	err = s.read(func(it *pebble.Iterator) (err error) {
		reached, err = scan(it, after, through, visit)
		return err
	})
	return reached, err
}

// plan narrows r to where its messages can be, and chooses how to find n of them:
// by a scan, or by merging the indexes of the subjects that it returns.
func (x *subjectIndex) plan(r *Range, n int) (names []subject.Subject, merged bool) {
	// Costs, in messages passed by a scan.
	const (
		seekCost = 12
		lookCost = 0.25 // of a subject in memory
	)
	x.mu.RLock()
	floor := x.floor
	x.mu.RUnlock()
	r.After = max(r.After, floor)
	if r.After >= r.Through {
		return nil, true
	}

	// With c subjects changed, a merge makes c seeks and a scan passes about n·distance/c
	// messages at worst. Give up on the merge as soon as that, or the looking, costs more.
	distance := float64(r.Through - r.After)
	maxNames := int(math.Sqrt(float64(n) * distance / seekCost))
	effort := int(min(distance/lookCost, 1<<30)) + len(r.Patterns)

	var after subject.Subject
	var kept, newest uint64
	for done := false; !done; effort -= lockEffort {
		if effort <= 0 || len(names) > maxNames {
			return nil, false
		}
		x.mu.RLock()
		after, done = x.subjects.Walk(r.Patterns, after, min(effort, lockEffort), func(name subject.Subject, st *subjectState) bool {
			if st.last > r.After {
				names, kept, newest = append(names, name), kept+st.count, max(newest, st.last)
			}
			return len(names) <= maxNames
		})
		x.mu.RUnlock()
	}

	// Where these subjects fill much of history, a scan is far better than its worst.
	density := float64(kept) / float64(r.Through-floor)
	r.Through = min(r.Through, newest)
	return names, density*seekCost*float64(len(names)) < float64(n)
}

// dearToPlan reports whether r selects more subjects than one look takes in, or hundreds with messages in it.
func (x *subjectIndex) dearToPlan(r Range) bool {
	const many = lockEffort / 2
	if r.After+many >= r.Through {
		return false
	}
	changed := 0
	x.mu.RLock()
	defer x.mu.RUnlock()
	_, done := x.subjects.Walk(r.Patterns, "", lockEffort, func(_ subject.Subject, st *subjectState) bool {
		if st.last > r.After {
			changed++
		}
		return changed < many
	})
	return !done
}

// scanDense is a scan that gives up, and says so, once most of what it has passed did not match.
func (x *subjectIndex) scanDense(it *pebble.Iterator, r Range, visit func(*message.Message) bool) (reached uint64, sparse bool, err error) {
	const missesForAHit = 16
	credit := 4 * missesForAHit
	reached, err = scan(it, r.After, r.Through, func(m *message.Message) bool {
		if x.selects(&r, m) {
			credit += missesForAHit
			return visit(m)
		}
		credit -= len(r.Patterns)
		sparse = credit <= 0
		return !sparse
	})
	return reached, sparse, err
}

func scan(it *pebble.Iterator, after, through uint64, visit func(*message.Message) bool) (reached uint64, err error) {
	if after >= through {
		return through, nil
	}
	it.SetBounds(messageKey(after+1), messageKey(through+1))
	var m message.Message
	var scanned int64
	for it.First(); it.Valid(); it.Next() {
		if m, err = messageAt(it); err != nil {
			return 0, err
		}
		scanned += m.Size()
		if !visit(&m) || scanned >= pageScanBytes {
			return m.Seq, nil
		}
	}
	return through, it.Error()
}

func readMerged(it *pebble.Iterator, r Range, names []subject.Subject, visit func(*message.Message) bool) (reached uint64, err error) {
	seqs, err := merge(it, r, names, pageMessages, false)
	if err != nil {
		return 0, err
	}
	boundTable(it, tableMessages)
	var m message.Message
	for i, seq := range seqs {
		if !it.SeekGE(messageKey(seq)) || seqOf(it.Key()) != seq {
			return 0, fmt.Errorf("message %d is in the index but cannot be read", seq)
		}
		if m, err = messageAt(it); err != nil {
			return 0, err
		}
		if !visit(&m) || i == pageMessages-1 {
			return seq, nil
		}
	}
	return r.Through, nil
}

// merge returns, in order, the oldest or the newest n seqs that the given subjects have in r.
func merge(it *pebble.Iterator, r Range, names []subject.Subject, n int, newest bool) ([]uint64, error) {
	first, next := it.First, it.Next
	if newest {
		first, next = it.Last, it.Prev
	}
	var seqs []uint64
	// prune keeps the best n and narrows the range to what could still beat them.
	prune := func() {
		slices.Sort(seqs)
		switch {
		case len(seqs) <= n:
		case newest:
			seqs = seqs[len(seqs)-n:]
			r.After = seqs[0] - 1
		default:
			seqs = seqs[:n]
			r.Through = seqs[n-1]
		}
	}
	for _, name := range names {
		it.SetBounds(indexKey(name, r.After+1), indexKey(name, r.Through+1))
		for ok, taken := first(), 0; ok && taken < n; ok, taken = next(), taken+1 {
			seqs = append(seqs, seqOf(it.Key()))
		}
		if err := it.Error(); err != nil {
			return nil, err
		}
		if len(seqs) >= 2*n {
			prune()
		}
	}
	prune()
	return seqs, nil
}
