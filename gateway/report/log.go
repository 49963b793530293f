// Package report keeps what has become of each message at each consumer.
//
// A publish writes one [Header], however many consumers it reaches. A consumer writes a [Row] when it settles
// the message or puts it aside. For the others, the answer follows from their places in the queues.
//
// Like the rest of apply, it has no clock and takes no lock.
package report

import (
	"math"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// A Log is the totals of all reports. They are forgotten in order of their seqs.
type Log struct {
	Floor  uint64 // the reports through this seq are gone
	Bytes  int64  // about what the others take
	Oldest int64  // no message of those is older
}

// Headers and rows are filed apart. Each kind is then written in about the order of its keys, and a
// backlog's rows do not land among old headers, which the store would have to write again.

func headerAddress(seq uint64) history.Address {
	return history.Address{Kind: history.ReportHeader, A: seq}
}

func rowAddress(seq, consumer uint64) history.Address {
	return history.Address{Kind: history.ReportRow, A: seq, B: consumer}
}

// Begin stores the header of a message's report, unless that is gone.
func (l *Log) Begin(b *history.Batch, seq uint64, h *Header) {
	if seq > l.Floor {
		l.Bytes, l.Oldest = l.Bytes+h.size(), queue.Earliest(l.Oldest, h.Time)
		b.Put(headerAddress(seq), h)
	}
}

// BeginMissing begins the reports of those messages that have none. They are in order of their seqs.
func (l *Log) BeginMissing(b *history.Batch, messages []message.Message) {
	if len(messages) == 0 {
		return
	}
	first := uint64(math.MaxUint64) // of the reports among them; mostly there is none, which saves looking for each
	b.Walk(headerAddress(messages[0].Seq), func(at history.Address, _ *record.Reader) bool {
		first = at.A
		return false
	})
	for i := range messages {
		if m := &messages[i]; m.Seq < first || HeaderOf(b, m.Seq) == nil {
			l.Begin(b, m.Seq, NewHeader(m, 0))
		}
	}
}

// Release notes the turn at which a delayed message has joined the queues.
func Release(b *history.Batch, seq, turn uint64) {
	if h := HeaderOf(b, seq); h != nil {
		h.Turn = turn
		b.Put(headerAddress(seq), h)
	}
}

// Put stores a consumer's row, unless the report is gone. Again says that it replaces one, which has no reply.
func (l *Log) Put(b *history.Batch, seq, consumer uint64, row *Row, again bool) {
	if seq <= l.Floor {
		return
	}
	if again {
		l.Bytes += int64(len(row.Reply))
	} else {
		l.Bytes += row.size()
	}
	b.Put(rowAddress(seq, consumer), row)
}

// HeaderOf returns that of a message, or nil.
func HeaderOf(records history.Records, seq uint64) (h *Header) {
	records.Get(headerAddress(seq), func(r *record.Reader) { h = readHeader(r) })
	return h
}

// RowOf returns that of a message at a consumer, or nil.
func RowOf(records history.Records, seq, consumer uint64) (row *Row) {
	records.Get(rowAddress(seq, consumer), func(r *record.Reader) { row = new(readRow(r)) })
	return row
}

// Rows visits those of a message, by the id of their consumer.
func Rows(records history.Records, seq uint64, visit func(consumer uint64, row Row)) {
	records.Walk(rowAddress(seq, 0), func(at history.Address, r *record.Reader) bool {
		if at.A == seq {
			visit(at.B, readRow(r))
		}
		return at.A == seq
	})
}
