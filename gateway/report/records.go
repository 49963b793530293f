package report

import (
	"bytes"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// The stored forms in this file are part of the store's format.

// recordBytes is about what a record takes beside its texts.
const recordBytes = 48

// A Header is what a report needs to know of its message, which may be gone.
type Header struct {
	Subject                    subject.Subject
	Time, DeliverAt, ExpiresAt int64
	Rank                       message.Rank
	Turn                       uint64 // at which it joined the shared queues; zero until then, or if it never did
	Supersedes                 subject.Set
}

// NewHeader returns that of a message.
func NewHeader(m *message.Message, turn uint64) *Header {
	return &Header{Subject: m.Subject, Time: m.Time, DeliverAt: m.DeliverAt, ExpiresAt: m.ExpiresAt, Rank: m.Rank, Turn: turn}
}

func (h *Header) size() int64 {
	size := recordBytes + len(h.Subject)
	for _, p := range h.Supersedes {
		size += recordBytes + 2*len(p)
	}
	return int64(size)
}

// AppendTo appends the stored form.
func (h *Header) AppendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, uint64(h.Time), uint64(h.DeliverAt), uint64(h.ExpiresAt), record.RankCode(h.Rank), h.Turn)
	return record.AppendPatterns(record.AppendField(dst, h.Subject), h.Supersedes)
}

func readHeader(r *record.Reader) *Header {
	return &Header{Time: r.Int(), DeliverAt: r.Int(), ExpiresAt: r.Int(), Rank: r.Rank(), Turn: r.Uint(), Subject: r.Subject(), Supersedes: r.Patterns()}
}

// A Row is a message at one consumer.
type Row struct {
	Consumer string
	Outcome  consume.Outcome
	Attempts uint64
	Time     int64 // of the outcome; while it is pending, that from which max_age counts
	Reply    []byte
	Error    string
}

// size leaves out the error, which changes. It is short, and rare.
func (r Row) size() int64 {
	return int64(recordBytes + len(r.Consumer) + len(r.Reply))
}

// AppendTo appends the stored form.
func (r Row) AppendTo(dst []byte) []byte {
	dst = record.AppendUints(record.AppendField(record.AppendField(dst, r.Consumer), r.Outcome), r.Attempts, uint64(r.Time))
	return record.AppendField(record.AppendField(dst, r.Reply), r.Error)
}

func readRow(r *record.Reader) Row {
	row := Row{Consumer: string(r.Field()), Outcome: consume.Outcome(r.Field()), Attempts: r.Uint(), Time: r.Int()}
	if reply := r.Field(); len(reply) > 0 {
		row.Reply = bytes.Clone(reply)
	}
	row.Error = string(r.Field())
	return row
}

// Store writes the totals.
func (l *Log) Store(b *history.Batch) {
	b.Put(history.Address{Kind: history.ReportTotals}, l)
}

// AppendTo appends the stored form.
func (l *Log) AppendTo(dst []byte) []byte {
	return record.AppendUints(dst, l.Floor, uint64(l.Bytes), uint64(l.Oldest))
}

// Load reads the totals of a store.
func (l *Log) Load(store *history.Store) error {
	return store.Each(history.ReportTotals, func(_ history.Address, r *record.Reader) { *l = Log{r.Uint(), r.Int(), r.Int()} })
}
