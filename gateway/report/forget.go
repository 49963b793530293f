package report

import (
	"math"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/supersede"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fifo"
	"github.com/tidegate/tidegate/internal/record"
)

// Due reports whether [Log.Forget] has anything to do.
func (l *Log) Due(before, maxBytes int64) bool {
	return l.Bytes > maxBytes || l.Bytes > 0 && l.Oldest < before
}

// Forget removes some of the reports that are older than a time, or beyond a size. Each header goes before its rows.
func (l *Log) Forget(b *history.Batch, before, maxBytes int64) {
	f := forgetting{log: l, batch: b, before: before, maxBytes: maxBytes, budget: 16 << 10}
	firstHeader, firstRow := headerAddress(l.Floor), rowAddress(l.Floor, 0)
	headersEnd, rowsEnd := firstHeader, firstRow
	f.readHeaders()
	forgetHeaders := func(through uint64) {
		for f.oldest == 0 && len(f.headers) > 0 && f.headers[0].seq <= through {
			if f.forgetHeader(fifo.Pop(&f.headers)) {
				headersEnd = headerAddress(l.Floor + 1)
			}
		}
	}
	b.Walk(firstRow, func(at history.Address, r *record.Reader) bool {
		forgetHeaders(at.A)
		if f.oldest == 0 {
			f.count(at.A, readRow(r).size(), 1)
			rowsEnd = rowAddress(at.A, at.B+1)
		}
		return f.oldest == 0
	})
	forgetHeaders(math.MaxUint64)

	l.Oldest = f.oldest
	if headersEnd != firstHeader {
		b.RemoveRange(firstHeader, headersEnd)
	}
	if rowsEnd != firstRow {
		b.RemoveRange(firstRow, rowsEnd)
	}
}

// A forgetting is one call of [Log.Forget].
type forgetting struct {
	log              *Log
	batch            *history.Batch
	before, maxBytes int64
	budget           queue.Budget
	headers          []storedHeader // that it has yet to come to
	oldest           int64          // for the log; zero until it must stop
}

type storedHeader struct {
	*Header
	seq uint64
}

// stays reports whether a report does, while the log has so many bytes.
func (f *forgetting) stays(h *Header, bytes int64) bool {
	return h.Time >= f.before && bytes <= f.maxBytes
}

// readHeaders reads all that it can come to: through one that is sure to stay, or at which the budget is sure to end.
func (f *forgetting) readHeaders() {
	bytes, budget := f.log.Bytes, f.budget
	f.batch.Walk(headerAddress(f.log.Floor), func(at history.Address, r *record.Reader) bool {
		h := readHeader(r)
		f.headers = append(f.headers, storedHeader{h, at.A})
		stays := f.stays(h, bytes)
		bytes -= h.size()
		return !stays && budget.Spend(1+len(h.Supersedes))
	})
}

// forgetHeader reports whether h goes.
func (f *forgetting) forgetHeader(h storedHeader) bool {
	if f.stays(h.Header, f.log.Bytes) {
		f.oldest = max(h.Time, queue.AtOnce)
		return false
	}
	for _, p := range h.Supersedes {
		supersede.ForgetLog(f.batch, p, h.seq)
	}
	f.count(h.seq, h.size(), 1+len(h.Supersedes))
	return true
}

// count notes a record that goes.
func (f *forgetting) count(seq uint64, bytes int64, work int) {
	f.log.Floor, f.log.Bytes = seq, f.log.Bytes-bytes
	if !f.budget.Spend(work) {
		f.oldest = queue.AtOnce // so that the rest follows
	}
}
