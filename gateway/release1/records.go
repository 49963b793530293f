package release1

import (
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// These are part of the store's format.

// Settings are a consumer's settings as a record.
type Settings consume.Settings

// AppendTo appends the stored form.
func (s Settings) AppendTo(dst []byte) []byte {
	return entry.AppendSettings(dst, consume.Settings(s))
}

// AppendTo appends the stored form.
func (p *Progress) AppendTo(dst []byte) []byte {
	return record.AppendUints(dst, p.Cursor, p.Unread, uint64(p.FirstExpiry), p.LastExpiring,
		p.Deliveries, p.Owner, p.Acked, p.DeadLetters, p.Dropped, uint64(p.Bytes))
}

// ReadProgress undoes [Progress.AppendTo].
func ReadProgress(r *record.Reader) Progress {
	return Progress{
		Cursor: r.Uint(), Unread: r.Uint(), FirstExpiry: r.Int(), LastExpiring: r.Uint(), Deliveries: r.Uint(), Owner: r.Uint(),
		Acked: r.Uint(), DeadLetters: r.Uint(), Dropped: r.Uint(), Bytes: r.Int(),
	}
}

// AppendTo appends the stored form, which leaves out the seq.
func (m *Message) AppendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, m.Epoch, uint64(m.Size), uint64(m.ExpiresAt), m.Attempts, m.Worker, m.Receipt, uint64(m.Until))
	dst = record.AppendField(record.AppendField(dst, m.Subject), m.Error)
	return record.AppendUints(dst, record.Flags(m.Copied, m.Redriven))
}

// ReadMessage undoes [Message.AppendTo].
func ReadMessage(r *record.Reader, seq uint64) Message {
	m := Message{
		Seq: seq, Epoch: r.Uint(), Size: r.Int(), ExpiresAt: r.Int(), Attempts: r.Uint(), Worker: r.Uint(), Receipt: r.Uint(), Until: r.Int(),
		Subject: r.Subject(), Error: string(r.Field()),
	}
	r.Flags(&m.Copied, &m.Redriven)
	return m
}

// AppendTo appends the stored form of a dead letter.
func (e *Ending) AppendTo(dst []byte) []byte {
	return record.AppendUints(record.AppendField(e.Message.AppendTo(dst), e.Reason), uint64(e.Time))
}

// ReadEnding undoes [Ending.AppendTo].
func ReadEnding(r *record.Reader, seq uint64) Ending {
	return Ending{Message: ReadMessage(r, seq), Reason: consume.Reason(r.Field()), Time: r.Int()}
}
