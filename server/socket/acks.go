package socket

import (
	"context"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/wire"
)

// acks are plain ones for one consumer that have arrived together. They are one request and one entry, and each has its own answer.
type acks struct {
	conn *conn
	all  []wire.PlainAck
}

// gatherAcks returns a message together with those that follow it in the decoder's buffer, and the bytes of
// those others. It returns nil unless that makes several plain acks. It never waits for more.
func (r *reader) gatherAcks(m *received) (_ *acks, bytes int) {
	const likelyBytes = 56 // of an ack's frame
	if r.decoder.Buffered() == 0 || m.binary || m.refusal != nil {
		return nil, 0
	}
	first, ok := wire.ParsePlainAck(m.text)
	if !ok || !r.conn.Host().Gateway.Consumers.TakesAcks() {
		return nil, 0
	}
	all := append(make([]wire.PlainAck, 0, 2+r.decoder.Buffered()/likelyBytes), first)
	r.decoder.TakeShort(func(text []byte) bool {
		next, ok := wire.ParsePlainAck(text)
		if !ok || next.Receipt.Consumer != first.Receipt.Consumer {
			return false
		}
		all, bytes = append(all, next), bytes+len(text)
		return true
	})
	if len(all) == 1 {
		return nil, 0
	}
	return &acks{r.conn, all}, bytes
}

// run is [session.Request.Run].
func (a *acks) run(ctx context.Context) error {
	receipts := make([]consume.Receipt, len(a.all))
	for i := range a.all {
		receipts[i] = a.all[i].Receipt
	}
	return a.conn.Ack(ctx, receipts, a.reply)
}

func (a *acks) reply(outcome entry.Outcome) (frames []byte) {
	for i := range a.all {
		var ref *int64
		if a.all[i].HasRef {
			ref = &a.all[i].Ref
		}
		frames = append(frames, settleAnswer(ref, outcome.OfAck(i))...)
	}
	return frames
}
