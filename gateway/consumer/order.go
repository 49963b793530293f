package consumer

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
)

// A subjectOrder keeps one consumer's messages in order. Under ordered, the unsettled messages of a subject that have been read
// are a linked list, and only the first can go out. A record names the last. So each step reads a few records, however long the list.
type subjectOrder struct {
	consumer *consumer
	batch    *history.Batch
	stored   openedStore
}

type seqRecord uint64

func (s seqRecord) AppendTo(dst []byte) []byte {
	return record.AppendUints(dst, uint64(s))
}

func (o subjectOrder) lastAddress(m *Message) history.Address {
	return history.Address{Kind: history.LastOfSubject, Owner: o.consumer.id(), Name: string(m.Subject)}
}

// last returns the seq that ends the list of a message's subject, or zero.
func (o subjectOrder) last(m *Message) (seq uint64) {
	o.batch.Get(o.lastAddress(m), func(r *record.Reader) { seq = r.Uint() })
	return seq
}

// link puts a message that is neither opened nor in flight at the end of its subject's list, if the settings ask for that.
func (o subjectOrder) link(m *Message) {
	if !o.consumer.settings.Ordered || m.Redriven {
		return
	}
	m.linked = true
	if o.consumer.opened.all.count > 0 || len(o.consumer.flights.bySeq) > 0 {
		m.before = o.last(m)
	}
	o.edit(m.before, func(before *Message) { before.after = m.Seq })
	o.batch.Put(o.lastAddress(m), seqRecord(m.Seq))
}

// unlink undoes link, and lets the next message move up.
func (o subjectOrder) unlink(m *Message) {
	o.edit(m.before, func(before *Message) { before.after = m.after })
	o.edit(m.after, func(after *Message) { after.before = m.before })
	switch {
	case !m.linked || m.after != 0:
	case m.before != 0:
		o.batch.Put(o.lastAddress(m), seqRecord(m.before))
	default:
		o.batch.Remove(o.lastAddress(m))
	}
	m.linked, m.before, m.after = false, 0, 0
}

// edit changes a message that is opened or in flight, unless seq is zero.
func (o subjectOrder) edit(seq uint64, change func(*Message)) {
	if seq == 0 {
		return
	}
	if f := o.consumer.flights.bySeq[seq]; f != nil {
		change(&f.Message)
		o.consumer.table.flying.touch(f)
	} else if old := o.stored.expect(seq); old != nil {
		m := old.Message
		change(&m)
		o.stored.replace(old, &m)
	}
}
