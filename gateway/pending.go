package gateway

import (
	"cmp"
	"context"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
)

// Pending returns a page of the messages that a consumer has not settled.
func (cs *Consumers) Pending(ctx context.Context, name string, q wire.PageQuery) (page wire.PendingPage, _ error) {
	from, err := consumer.ParsePage(q.After)
	if err != nil {
		return page, err
	}
	id, _, err := cs.read(ctx, name)
	if err != nil {
		return page, err
	}
	var list []consumer.Pending
	var next consumer.Page
	readErr := cs.inspector.read(func(consumers consumer.Engine, records history.Records) {
		if c := consumers.Find(id); c != nil {
			list, next, err = c.Pending(records, from, q.Limit)
		}
	})
	if err := cmp.Or(readErr, err); err != nil {
		return page, err
	}

	seqs := make([]uint64, len(list))
	for i := range list {
		seqs[i] = list[i].Seq
	}
	state, bytes := cs.hub.State(), 0
	err = cs.store.Messages(seqs, func(i int, m *message.Message) bool {
		p := &list[i]
		if bytes >= listingBytes {
			next = p.Page
			return false
		}
		encoded := push.Encode(m, message.Cursor{})
		page.Pending = append(page.Pending, wire.Pending{
			Message: &encoded, MessageID: message.ID(cmp.Or(p.Epoch, state.EpochOf(m.Seq)), m.Seq),
			State: p.State, Attempts: p.Attempts, Until: p.Until, Error: p.Error,
		})
		bytes += encoded.Size()
		return true
	})
	if next != (consumer.Page{}) {
		page.NextPage = new(next.String())
	}
	return page, err
}
