package consumer

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
)

// An MQTTQueue is the consumer of an MQTT session or share group, as the table of sessions uses it. Its workers are
// sessions, by their ids, and a message stays with one until the table says what has become of it.
// The zero value is none. Only Exists may be asked of one that does not exist.
type MQTTQueue struct{ c *consumer }

// MQTTQueue returns the one with the given name, if there is one.
func (t *Table) MQTTQueue(name string) MQTTQueue {
	return MQTTQueue{t.byName[name]}
}

// MQTTQueueByID returns the one with the given id, if there is one.
func (t *Table) MQTTQueueByID(id uint64) MQTTQueue {
	if c := t.live(id); c != nil && c.settings.ForMQTT() {
		return MQTTQueue{c}
	}
	return MQTTQueue{}
}

// DefineMQTT creates one, or changes its settings. The owner is its session, or zero for a group.
func (t *Table) DefineMQTT(s consume.Settings, owner uint64) MQTTQueue {
	s.Start, s.WhenFull, s.Exclusive = consume.StartNew, consume.End, owner != 0
	c := t.byName[s.Name]
	if c != nil && c.owner == owner && c.settings.MaxBytes == s.MaxBytes && c.settings.ByPriority == s.ByPriority && slices.Equal(c.settings.Subjects, s.Subjects) {
		return MQTTQueue{c}
	}
	_ = t.define(s, entry.Always) // which refuses only a change of Subject
	c = t.byName[s.Name]
	c.owner = owner
	return MQTTQueue{c}
}

// Exists reports whether there is such a consumer.
func (q MQTTQueue) Exists() bool { return q.c != nil && !q.c.chores.removing }

// ID returns the consumer's.
func (q MQTTQueue) ID() uint64 { return q.c.id() }

// Owner returns the id of its session, or zero for a group.
func (q MQTTQueue) Owner() uint64 { return q.c.owner }

// View returns it as others see it.
func (q MQTTQueue) View() View { return q.c }

// Dealt returns how many messages it has ever dealt.
func (q MQTTQueue) Dealt() uint64 { return q.c.deliveries }

// Ready reports whether Deal could get anywhere.
func (q MQTTQueue) Ready() bool {
	next, _ := q.c.upNext()
	return next != notReady
}

// Flight returns a message that a session has in flight, or nil. It must not be changed.
func (q MQTTQueue) Flight(session, seq uint64) *Message {
	if f := q.c.flights.bySeq[seq]; f != nil && f.Worker == session {
		return &f.Message
	}
	return nil
}

// Deal offers messages in turn, about as many as expected, until take says that there is no room for more.
// Take returns the session that gets a message, or zero to drop it. The work is bounded.
func (q MQTTQueue) Deal(now int64, expected int, take func(*Message) (session uint64, more bool)) {
	q.c.table.change(q.c, now, func(u *update) {
		u.advance()
		u.budget = 2 * entryBudget // more than one group of the journal can publish
		backlog := u.table.queues.Scan(&u.backlog, &u.budget, queue.MostUrgent, min(expected, int(u.budget)))
		for more := true; more && u.budget.Spend(1); {
			next, unread := u.upNext()
			if next == notReady {
				break
			}
			f := nextOut(u, backlog, next, unread)
			if f == nil {
				continue
			}
			var session uint64
			if session, more = take(&f.Message); session == 0 {
				u.drop(&f.Message, now)
				continue
			}
			u.admitLarge(f.Size)
			u.fly(f, entry.Worker{ID: session})
		}
	})
}

// A Landing ends the flight of a message. Its outcome is acked, dropped, or pending to have it dealt again.
type Landing struct {
	Seq     uint64
	Outcome consume.Outcome
}

// Land ends flights of a session. It passes over those that have ended already.
func (q MQTTQueue) Land(now int64, session uint64, landings []Landing) {
	q.c.table.change(q.c, now, func(u *update) {
		for _, l := range landings {
			f := u.flights.bySeq[l.Seq]
			if f == nil || f.Worker != session {
				continue
			}
			switch m := u.land(f); {
			case l.Outcome == consume.Acked:
				u.acked++
				u.report(m, consume.Acked, now, nil)
				u.forget(m)
			case l.Outcome == consume.Pending:
				u.wait(m)
			case !u.giveUp(m):
				u.drop(m, now)
			}
		}
	})
}

// Remove deletes it with all that it holds.
func (q MQTTQueue) Remove(now int64) {
	q.c.table.change(q.c, now, func(u *update) {
		for _, seq := range slices.Sorted(maps.Keys(u.flights.bySeq)) {
			u.drop(u.land(u.flights.bySeq[seq]), now)
		}
	})
	_ = q.c.table.remove(q.c.settings.Name) // it exists
}
