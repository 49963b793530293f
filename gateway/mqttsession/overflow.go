package mqttsession

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
)

// overflowBudget bounds the work of one entry. Nodes must agree on it.
const overflowBudget queue.Budget = 8192

func (q *queues) overflow(e entry.MQTTOverflow) {
	budget := overflowBudget
	for _, id := range e.Consumers {
		c := q.consumers.MQTTQueueByID(id)
		if budget > 0 && c.Exists() && (e.Evict || c.Relieve(q.now, &budget)) {
			budget.Spend(int(c.View().Counts().InFlight))
			if e.Evict {
				q.evict(c)
			} else {
				q.lose(c)
			}
		}
	}
}

// lose frees a consumer's room at once, and leaves its session or its group's members for the table to end.
func (q *queues) lose(c consumer.MQTTQueue) {
	for _, w := range slices.Backward(slices.Clone(q.readers(c))) {
		q.loseWindow(w)
	}
}

func (q *queues) loseWindow(w *window) {
	q.empty(w)
	q.losses.Insert(w.session.ID)
}

// readers returns the window of a consumer's session, or those of its group.
func (q *queues) readers(c consumer.MQTTQueue) []*window {
	if g := q.groups.byID[c.ID()]; g != nil {
		return g.members
	}
	return []*window{q.windows[c.Owner()]}
}

// lost returns up to limit ids of sessions that must end, because their queue has overflowed or an admin has deleted it.
// A session stays among them until it has ended. All nodes must get the same, also one that has just started.
func (q *queues) lost(limit int) (ids []uint64) {
	q.losses.Scan(func(id uint64) bool {
		ids = append(ids, id)
		return len(ids) < limit
	})
	return ids
}

// isLost reports whether a session is among those.
func (q *queues) isLost(s *Session) bool {
	return q.losses.Contains(s.ID)
}

// checkLost is isLost after a look at the session's queues, which no sweep may have had yet.
func (q *queues) checkLost(s *Session) bool {
	w := q.windows[s.ID]
	if w == nil || w.lost {
		return w != nil
	}
	all := []consumer.MQTTQueue{w.queue}
	for sub := range shared(s.Subscriptions) {
		all = append(all, q.groups.byText[sub.Text].queue)
	}
	for _, c := range all {
		if budget := overflowBudget; c.Exists() && c.Over() && c.Relieve(q.now, &budget) {
			q.lose(c)
		}
	}
	return w.lost
}

// Overflowed returns up to n consumers for an [entry.MQTTOverflow].
func (q Queues) Overflowed(n int) []uint64 {
	if len(q.windows) == 0 {
		return nil
	}
	return q.consumers.Overflowed(n)
}

// A Weight is one consumer's part of what all sessions and groups hold.
type Weight struct {
	Consumer uint64
	Payer    fair.Payer
	Bytes    float64
}

// Weights returns those that are not zero, and the bytes that no consumer needs but that are still to be let go of.
func (q Queues) Weights() (all []Weight, unneeded int64) {
	if len(q.windows) == 0 {
		return nil, 0
	}
	for c, bytes := range q.consumers.MQTTShares() {
		w, _ := q.answerable(c)
		all = append(all, Weight{c.ID(), w.session.account.payer, bytes})
	}
	return all, q.consumers.Unneeded()
}

// Heaviest returns the consumers to end so that the rest weigh no more than a limit. Each is the heaviest of the payer
// who then has most. It reorders the weights.
func Heaviest(all []Weight, limit float64) (consumers []uint64) {
	type holding struct {
		weights []Weight
		bytes   float64
	}
	slices.SortFunc(all, func(a, b Weight) int { return cmp.Compare(b.Bytes, a.Bytes) })
	accounts, total := map[fair.Payer]holding{}, 0.0
	for _, w := range all {
		a := accounts[w.Payer]
		accounts[w.Payer], total = holding{append(a.weights, w), a.bytes + w.Bytes}, total+w.Bytes
	}
	type turn struct {
		Weight
		payerBytes float64 // with the heavier ones gone
	}
	turns := make([]turn, 0, len(all))
	for _, a := range accounts {
		for _, w := range a.weights {
			turns, a.bytes = append(turns, turn{w, a.bytes}), a.bytes-w.Bytes
		}
	}
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Compare(b.payerBytes, a.payerBytes) })
	for _, t := range turns {
		if total <= limit {
			break
		}
		consumers, total = append(consumers, t.Consumer), total-t.Bytes
	}
	return consumers
}
