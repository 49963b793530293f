package history

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A direction says at which end of a range a read begins.
type direction bool

const (
	forward  direction = false
	backward direction = true
)

// moves returns how an iterator gets to the first key, and to each next one.
func (d direction) moves(it *pebble.Iterator) (first, next func() bool) {
	if d == backward {
		return it.Last, it.Prev
	}
	return it.First, it.Next
}

// first returns up to n of some ascending seqs, in the order in which they are read.
func (d direction) first(seqs []uint64, n int) []uint64 {
	n = min(n, len(seqs))
	if d == forward {
		return seqs[:n]
	}
	seqs = slices.Clone(seqs[len(seqs)-n:])
	slices.Reverse(seqs)
	return seqs
}

// pass narrows r to what is read after a seq.
func (d direction) pass(r *Range, seq uint64) {
	if d == backward {
		r.Through = seq - 1
	} else {
		r.After = seq
	}
}

// passAll leaves r empty, at its far end.
func (d direction) passAll(r *Range) {
	if d == backward {
		r.Through = r.After
	} else {
		r.After = r.Through
	}
}

// A sieve lets a scan pass over the messages of other subjects without decoding them.
type sieve struct {
	*subject.Matcher
	credit int // comparisons that may yet fail, after which the scan ends
	reward int // what a match adds to that
}

// scan takes a page off one end of r. It visits the stored messages that pass the sieve, or all if that is nil.
func scan(it *pebble.Iterator, r *Range, d direction, s *sieve, visit func(*message.Message) bool) (err error) {
	if r.After >= r.Through {
		d.passAll(r)
		return nil
	}
	it.SetBounds(messageKey(r.After+1), messageKey(r.Through+1))
	var m message.Message
	var scanned int64
	compared := 0
	first, next := d.moves(it)
	for ok := first(); ok; ok = next() {
		seq, stored := seqOf(it.Key()), recordAt(it)
		d.pass(r, seq)
		if s != nil {
			compared += s.Cost()
		}
		var wanted bool
		if s == nil || s.passes(stored.MessageSubject()) {
			m = readStored(&stored, seq)
			if err := check(&stored, it.Key()); err != nil {
				return err
			}
			scanned += m.Size()
			wanted = visit(&m)
		} else {
			scanned += int64(len(stored.Rest))
			wanted = s.credit > 0
		}
		if !wanted || scanned >= pageScanBytes || compared >= pageCompared {
			return nil
		}
	}
	d.passAll(r)
	return it.Error()
}

// passes lets a record without a subject through, so that its damage is found.
func (s *sieve) passes(name []byte) bool {
	if name == nil || s.Match(name) {
		s.credit += s.reward
		return true
	}
	s.credit -= s.Cost()
	return false
}

// scan takes a page off one end of r, by looking at every message.
func (p pager) scan(r *Range, d direction, visit func(*message.Message) bool) error {
	_, err := p.scanDense(r, d, pageCompared, visit)
	return err
}

// scanDense is a scan that gives up, and says so, once it has cost more than fetching its matches would have, by the given patience.
func (p pager) scanDense(r *Range, d direction, patience int, visit func(*message.Message) bool) (sparse bool, err error) {
	s := sieve{Matcher: subject.NewMatcher(r.Patterns), credit: patience, reward: seekCost}
	err = p.lend(func(it *pebble.Iterator) error {
		return scan(it, r, d, &s, func(m *message.Message) bool { return p.index.Trimmed(m) || visit(m) })
	})
	return s.credit <= 0 && r.After < r.Through, err
}
