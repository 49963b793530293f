package consumer

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
)

// Under ordered, the unsettled messages of a subject that have been read are a linked list, and only
// the first can go out. A record names the last. So each step reads a few records, however long the list.

type seqRecord uint64

func (s seqRecord) AppendTo(dst []byte) []byte {
	return record.AppendUints(dst, uint64(s))
}

func (u *update) lastAddress(m *Message) history.Address {
	return history.Address{Kind: history.LastOfSubject, Owner: u.id(), Name: string(m.Subject)}
}

// link puts a message that is neither opened nor in flight at the end of its subject's list, if the settings ask for that.
func (u *update) link(m *Message) {
	if !u.settings.Ordered || m.Redriven {
		return
	}
	m.linked = true
	if u.opened.all.count > 0 || len(u.flights.bySeq) > 0 {
		u.batch.Get(u.lastAddress(m), func(r *record.Reader) { m.before = r.Uint() })
	}
	u.edit(m.before, func(before *Message) { before.after = m.Seq })
	u.batch.Put(u.lastAddress(m), seqRecord(m.Seq))
}

// unlink undoes link, and lets the next message move up.
func (u *update) unlink(m *Message) {
	u.edit(m.before, func(before *Message) { before.after = m.after })
	u.edit(m.after, func(after *Message) { after.before = m.before })
	switch {
	case !m.linked || m.after != 0:
	case m.before != 0:
		u.batch.Put(u.lastAddress(m), seqRecord(m.before))
	default:
		u.batch.Remove(u.lastAddress(m))
	}
	m.linked, m.before, m.after = false, 0, 0
}

// edit changes a message that is opened or in flight, unless seq is zero.
func (u *update) edit(seq uint64, change func(*Message)) {
	if seq == 0 {
		return
	}
	if f := u.flights.bySeq[seq]; f != nil {
		change(&f.Message)
		u.table.touchFlight(f)
	} else if old := u.stored.expect(seq); old != nil {
		m := old.Message
		change(&m)
		u.stored.replace(old, &m)
	}
}
