package mqttsession

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/fair"
)

// Anybody who may read a filter can join its group, so what a member does must not end the others. What waits for
// a group and what its members hold have a limit each, and only the first, which nobody is keeping up with, ends them all.

// left returns for how many more bytes a member is dealt messages. Nodes must agree on that.
func (g *group) left(w *window) int64 {
	const parts = 8
	return max(1, g.queue.View().Definition().MaxBytes/parts) - g.queue.HeldBytes(w.session.ID)
}

// room returns how many more messages a member may be dealt, if they are small.
func (g *group) room(w *window) int {
	if n := w.sharedRoom(); n > 0 && g.left(w) > 0 {
		return n
	}
	return 0
}

// endHolders ends some sessions if a group has too much in flight. The largest hand does not count, since it may be one message.
func (q *queues) endHolders(c consumer.MQTTQueue) {
	const atOnce = 16
	limit := c.View().Definition().MaxBytes
	for i := 0; i < atOnce && c.Exists() && c.FlyingBytes() > limit; i++ {
		hands := c.Hands()
		largest := slices.MaxFunc(hands, func(a, b consumer.Hand) int { return cmp.Compare(a.Bytes, b.Bytes) })
		if c.FlyingBytes()-largest.Bytes <= limit {
			return
		}
		q.loseWindow(q.worstHolder(hands))
	}
}

// worstHolder returns, of the payer who holds most, the session that has held a message longest. It may have left the group.
func (q *queues) worstHolder(hands []consumer.Hand) *window {
	payerOf := func(h consumer.Hand) fair.Payer { return q.windows[h.Session].session.account.payer }
	held := map[fair.Payer]int64{}
	for _, h := range hands {
		held[payerOf(h)] += h.Bytes
	}
	worst := slices.MaxFunc(hands, func(a, b consumer.Hand) int {
		return cmp.Or(cmp.Compare(held[payerOf(a)], held[payerOf(b)]), cmp.Compare(b.Since, a.Since))
	})
	return q.windows[worst.Session]
}

// answerable returns the session whose payer a consumer counts for. For a group that is the worst
// holder if most of its bytes are in flight, and otherwise its oldest member.
func (q *queues) answerable(c consumer.MQTTQueue) (_ *window, holds bool) {
	if q.groups.byID[c.ID()] != nil && 2*c.FlyingBytes() > c.View().Counts().Bytes {
		return q.worstHolder(c.Hands()), true
	}
	return q.readers(c)[0], false
}

// evict ends the sessions that answer for a consumer's bytes. A group stays for the connected members of other payers.
func (q *queues) evict(c consumer.MQTTQueue) {
	first, holds := q.answerable(c)
	if holds {
		q.loseWindow(first)
		return
	}
	for _, w := range slices.Backward(slices.Clone(q.readers(c))) {
		if w.session.account == first.session.account || !w.session.attached() {
			q.loseWindow(w)
		}
	}
}
