package report

import (
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/supersede"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Erase goes on from an address to remove the reports of the messages that the batch condemns.
func (l *Log) Erase(b *history.Batch, at *history.Address, budget *queue.Budget) (done bool) {
	const work = 4
	if at.A < l.Floor {
		*at = address(l.Floor, 0)
	}
	// A header goes before its rows, and rows that have none are of no use.
	var spared uint64
	if at.B != 0 && HeaderOf(b, at.A) != nil {
		spared = at.A
	}
	done = true
	b.Walk(*at, func(found history.Address, r *record.Reader) bool {
		if *budget <= 0 {
			*at, done = found, false
			return false
		}
		budget.Spend(1)
		switch {
		case found.B == 0 && l.eraseHeader(b, found, readHeader(r)):
			budget.Spend(work)
		case found.B == 0:
			spared = found.A
		case found.A != spared:
			l.Bytes -= readRow(r).size()
			b.Remove(found)
			budget.Spend(work)
		}
		return true
	})
	return done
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
