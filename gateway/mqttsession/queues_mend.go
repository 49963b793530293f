package mqttsession

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/topic"
)

// MendQueues follows [consumer.Mend] and [Mend], and makes the two agree. A session that has lost its window or
// a consumer ends. The consumers have taken back what was in flight, so a packet is left only to free its id.
func MendQueues(store *history.Store) error {
	l := read(store)
	consumers, err := consumer.Load(store)
	if err := cmp.Or(l.err, err); err != nil {
		return err
	}
	q := &l.queues
	var old []history.Address
	l.each(history.MQTTGroupTurn, func(at history.Address, _ *record.Reader) { old = append(old, at) })
	l.each(history.MQTTWindow, func(at history.Address, r *record.Reader) {
		old = append(old, at)
		if s := l.byID[at.Owner]; s != nil {
			q.windowOf(s).read(r)
		}
	})
	if l.err != nil {
		return l.err
	}

	b := store.Begin()
	consumers.Begin(b)
	q.begin(b, consumers, b.State().Time)
	for _, at := range old {
		b.Remove(at)
	}
	for _, s := range l.sessions {
		q.mend(s)
	}
	q.removeUnclaimed()
	q.end(b)
	consumers.End()
	_, err = b.Commit()
	return err
}

func (q *queues) mend(s *Session) {
	windowLost := q.windows[s.ID] == nil
	if windowLost && !slices.ContainsFunc(s.Subscriptions, queued) {
		return
	}
	w := q.windowOf(s)
	q.touch(w)
	for i := range w.packets {
		w.packets[i].consumer = 0
	}
	own := q.consumers.MQTTQueue(ConsumerName(s.Key))
	w.lost = w.lost || windowLost || slices.ContainsFunc(s.Subscriptions, func(sub topic.Subscription) bool {
		if sub.Group != "" {
			return !q.consumers.MQTTQueue(groupName(sub.Text)).Exists()
		}
		return sub.QoS > 0 && !own.Exists()
	})
	if !w.lost {
		w.queue = own
		q.follow(w)
	}
}

// removeUnclaimed removes the consumers of MQTT that no session reads.
func (q *queues) removeUnclaimed() {
	var unclaimed []uint64
	for id := range q.consumers.All() {
		c := q.consumers.MQTTQueueByID(id)
		if !c.Exists() || q.groups.byID[id] != nil {
			continue
		}
		if w := q.windows[c.Owner()]; w == nil || w.queue != c {
			unclaimed = append(unclaimed, id)
		}
	}
	slices.Sort(unclaimed)
	for _, id := range unclaimed {
		q.consumers.MQTTQueueByID(id).Remove(q.now)
	}
}
