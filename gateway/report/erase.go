package report

import (
	"math"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/supersede"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// eraseWork is that of removing a record.
const eraseWork = 4

// Erase goes on from the address of a row to remove the reports of the messages that the batch condemns.
// A header goes before its rows, and rows that have none are of no use.
func (l *Log) Erase(b *history.Batch, at *history.Address, budget *queue.Budget) (done bool) {
	if at.A < l.Floor {
		*at = rowAddress(l.Floor, 0)
	}
	spared, end := l.eraseHeaders(b, at.A, budget)
	next, begun := rowAddress(end, 0), false
	b.Walk(*at, func(found history.Address, r *record.Reader) bool {
		if found.A >= end {
			return false
		}
		if begun && *budget <= 0 {
			next = found
			return false
		}
		begun = true
		budget.Spend(1)
		if _, ok := slices.BinarySearch(spared, found.A); !ok {
			l.Bytes -= readRow(r).size()
			b.Remove(found)
			budget.Spend(eraseWork)
		}
		return true
	})
	*at = next
	return next.A == math.MaxUint64
}

// eraseHeaders looks at a page of them from a seq. It returns the seqs of those that stay, and that of the next page.
func (l *Log) eraseHeaders(b *history.Batch, from uint64, budget *queue.Budget) (spared []uint64, next uint64) {
	left := 64
	next = math.MaxUint64
	b.Walk(headerAddress(from), func(at history.Address, r *record.Reader) bool {
		if left == 0 {
			next = at.A
			return false
		}
		left--
		budget.Spend(1)
		if l.eraseHeader(b, at, readHeader(r)) {
			budget.Spend(eraseWork)
		} else {
			spared = append(spared, at.A)
		}
		return true
	})
	return spared, next
}

// eraseHeader reports whether it has removed h. One that stays loses the condemned patterns that it superseded.
func (l *Log) eraseHeader(b *history.Batch, at history.Address, h *Header) (removed bool) {
	removed = b.Condemns(h.Subject, at.A)
	size, patterns := h.size(), len(h.Supersedes)
	h.Supersedes = slices.DeleteFunc(h.Supersedes, func(p subject.Pattern) bool {
		unwanted := removed || b.Erasing.CondemnsAll(p, at.A)
		if unwanted {
			supersede.ForgetLog(b, p, at.A)
		}
		return unwanted
	})
	switch {
	case removed:
		l.Bytes -= size
		b.Remove(at)
	case len(h.Supersedes) < patterns:
		l.Bytes -= size - h.size()
		b.Put(at, h)
	}
	return removed
}
