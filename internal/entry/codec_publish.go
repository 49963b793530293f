package entry

import (
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

func appendPublish(dst []byte, p Publish) []byte {
	dst = record.AppendUints(dst, uint64(p.Time), p.MaxKeys, uint64(len(p.Items)))
	for i := range p.Items {
		dst = appendItem(dst, &p.Items[i])
	}
	return dst
}

func readPublish(r *record.Reader) Publish {
	return Publish{Time: r.Int(), MaxKeys: r.Uint(), Items: record.List(r, func() Item { return readItem(r) })}
}

func appendItem(dst []byte, it *Item) []byte {
	m := &it.Message
	dst = record.AppendUints(dst, record.Flags(it.Guaranteed, it.Key != nil, it.Supersedes != nil, m.Publisher != 0, it.IfSeq != nil, it.Owner != nil), it.MaxMessages, uint64(it.IfSnapshotBefore))
	if it.Key != nil {
		dst = record.AppendUints(append(append(dst, it.Key.ID[:]...), it.Key.Content[:]...), uint64(it.Key.TTL))
	}
	if it.Supersedes != nil {
		dst = record.AppendPatterns(dst, it.Supersedes)
	}
	dst = record.AppendMessage(dst, m)
	if m.Publisher != 0 {
		dst = record.AppendUints(dst, m.Publisher, uint64(m.Grant))
	}
	if it.IfSeq != nil {
		dst = record.AppendUints(dst, *it.IfSeq)
	}
	if m.Append {
		dst = record.AppendUints(dst, uint64(it.MaxText))
	}
	if it.Owner != nil {
		dst = appendOwner(dst, it.Owner)
	}
	return dst
}

func readItem(r *record.Reader) (it Item) {
	var keyed, supersedes, charged, conditional, owned bool
	r.Flags(&it.Guaranteed, &keyed, &supersedes, &charged, &conditional, &owned)
	it.MaxMessages, it.IfSnapshotBefore = r.Uint(), r.Int()
	if keyed {
		it.Key = new(Key)
		copy(it.Key.ID[:], r.Bytes(uint64(len(Digest{}))))
		copy(it.Key.Content[:], r.Bytes(uint64(len(Digest{}))))
		it.Key.TTL = r.Int()
	}
	if supersedes {
		it.Supersedes = r.Patterns()
	}
	it.Message = r.Message(0)
	if charged {
		it.Message.Publisher, it.Message.Grant = r.Uint(), subject.Shape(r.Uint())
		r.Damaged = r.Damaged || it.Message.Publisher == 0
	}
	if conditional {
		it.IfSeq = new(r.Uint())
	}
	if it.Message.Append {
		it.MaxText = int(r.Int())
	}
	if owned {
		it.Owner = readOwner(r)
	}
	return it
}

func appendSettle(dst []byte, e Settle) []byte {
	r := e.Receipt
	dst = record.AppendUints(dst, uint64(e.Time), uint64(e.Verdict), r.Consumer, r.Epoch, r.Seq, r.Number, uint64(e.DelayMS))
	return appendPublish(record.AppendField(dst, e.Error), e.Publish)
}

func readSettle(r *record.Reader) Settle {
	s := Settle{Time: r.Int()}
	verdict := r.Uint()
	r.Damaged = r.Damaged || verdict < uint64(consume.Ack) || verdict > uint64(consume.Return)
	s.Verdict = consume.Verdict(verdict)
	s.Receipt = consume.Receipt{Consumer: r.Uint(), Epoch: r.Uint(), Seq: r.Uint(), Number: r.Uint()}
	s.DelayMS, s.Error, s.Publish = r.Int(), string(r.Field()), readPublish(r)
	return s
}

func appendAcks(dst []byte, e Acks) []byte {
	dst = record.AppendUints(dst, uint64(e.Time), e.Receipts[0].Consumer, uint64(len(e.Receipts)))
	for _, r := range e.Receipts {
		dst = record.AppendUints(dst, r.Epoch, r.Seq, r.Number)
	}
	return dst
}

func readAcks(r *record.Reader) Acks {
	time, consumer := r.Int(), r.Uint()
	receipts := record.List(r, func() consume.Receipt {
		return consume.Receipt{Consumer: consumer, Epoch: r.Uint(), Seq: r.Uint(), Number: r.Uint()}
	})
	r.Damaged = r.Damaged || len(receipts) == 0
	return Acks{Time: time, Receipts: receipts}
}
