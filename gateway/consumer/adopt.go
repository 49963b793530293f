package consumer

import (
	"math"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
)

// A Legacy is the part of a consumer's state that has been kept some other way: by the first
// feature level, or in a damaged store. It takes several to bring a large consumer over.
type Legacy struct {
	ID       uint64
	Settings consume.Settings

	Deliveries, Owner, Acked, Dropped, Cancelled, Deaths uint64

	// Each list is in order of the seqs, and follows that of the Legacy before. The messages must be stored.
	Open    []Message // in flight if they have a worker
	Letters []Letter
	Unread  []message.Message
}

// Adopt adds to a consumer, which it first defines if need be. What it adds has room of its own.
func (t *Table) Adopt(l *Legacy) {
	t.reports.Floor = t.batch.State().Head // what has become of earlier messages is not known
	c := t.byID[l.ID]
	if c == nil {
		c = t.add(l.ID, l.Settings.Name)
		c.progress = progress{deliveries: l.Deliveries, owner: l.Owner, acked: l.Acked, dropped: l.Dropped, told: l.Dropped, cancelled: l.Cancelled, deaths: l.Deaths}
		t.change(c, 0, func(u *update) { u.configure(l.Settings) })
	}
	t.change(c, 0, func(u *update) {
		count := func(m *Message) {
			u.bytes, u.grace = u.bytes+queue.Cost(m.Size), u.grace+queue.Cost(m.Size)
			u.deliveries = max(u.deliveries, m.Receipt)
			m.linked, m.before, m.after = false, 0, 0
		}
		for i := range l.Open {
			m := &l.Open[i]
			count(m)
			if u.order.link(m); m.Worker == 0 {
				u.stored.add(m)
				continue
			}
			t.flying.begin(&flight{Message: *m, consumer: c}, math.MaxUint64)
		}
		for i := range l.Letters {
			count(&l.Letters[i].Message)
			u.deaths = max(u.deaths, l.Letters[i].Number)
			u.letters.add(&l.Letters[i])
		}
		u.inherit(l.Unread)
	})
}
