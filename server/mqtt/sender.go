package mqtt

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// A sender is the source of the channel for all that shares the client's window: the session's queue, its share
// groups and retained messages. Its unexported methods are called with the lock held.
type sender subscriptions

// Drain sends from the queue and the retained messages by turns, so that neither keeps the window from the other.
func (s *sender) Drain(out *push.Buffer) push.Status {
	const effort = 1024 // matters when nearly all is skipped
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wakeStopped()
	for range effort {
		if out.Room() <= 0 {
			break
		}
		if !s.step(out) {
			return push.Idle
		}
	}
	return push.Ready
}

// step reports whether it got anywhere.
func (s *sender) step(out *push.Buffer) bool {
	r := s.retained
	if r == nil {
		return s.sendQueued(out)
	}
	r.first = !r.first
	if r.first {
		return r.sendNext(out) || s.sendQueued(out)
	}
	return s.sendQueued(out) || r.sendNext(out)
}

func (s *sender) sendQueued(out *push.Buffer) bool {
	c := s.conn
	d, ok := c.mqtt.Outgoing.NextIf(s.ready)
	switch {
	case !ok:
		return false
	case d.Message != nil:
		if !s.publish(out, d) {
			_ = c.mqtt.Outgoing.Answer(context.Background(), d.ID, gateway.Skipped, nil) // it fails only as the node stops
		}
	case s.retained != nil && s.retained.owedReleases > 0: // or it would pass theirs
		s.retained.release(d.ID)
	default:
		out.Bytes = appendRelease(out.Bytes, c.peer.version, d.ID)
	}
	return true
}

func appendRelease(dst []byte, version packet.Version, id uint16) []byte {
	return (&packet.Ack{Type: packet.PUBREL, ID: id}).Append(dst, version)
}

// ready reports whether a message can be sent or skipped now. It waits, and the queue behind it, while a subscription
// that selects it is being changed, has its right in doubt, or is still sent older retained messages.
func (s *sender) ready(d gateway.Sending) bool {
	if s.retained != nil && s.retained.resending > 0 {
		return false
	}
	var scratch [4]*subscription
	matches := s.match(scratch[:0], d)
	if slices.ContainsFunc(matches, func(sub *subscription) bool { return sub.phase != running }) {
		return false
	}
	return !slices.ContainsFunc(takers(matches, d), func(sub *subscription) bool {
		return sub.held() || sub.walk != nil && d.Message.Seq > sub.walk.seq
	})
}

// match appends the subscriptions whose patterns select a message.
func (s *sender) match(found []*subscription, d gateway.Sending) []*subscription {
	if d.Shared == "" {
		found = s.table.match(found, d.Message.Subject)
	} else if sub := s.table.find(d.Shared); sub != nil && sub.Patterns.Match(d.Message.Subject) {
		found = append(found, sub)
	}
	return slices.DeleteFunc(found, func(sub *subscription) bool { return sub.phase == opening })
}

// takers leaves of the matches those that get the message through the queue. If the one that queued it has gone, as when
// a client widens a filter, a later one at QoS 1 or 2 takes it over. One that was sent before is finished for any.
func takers(matches []*subscription, d gateway.Sending) []*subscription {
	queued := func(sub *subscription) bool { return sub.queued.has(d.Message.Seq) }
	switch {
	case d.Shared != "":
		return matches
	case slices.ContainsFunc(matches, queued):
		return slices.DeleteFunc(matches, func(sub *subscription) bool { return !queued(sub) })
	default:
		return slices.DeleteFunc(matches, func(sub *subscription) bool { return sub.QoS == 0 && !d.Dup })
	}
}

// publish adds one copy of a message for all its subscriptions, and reports false if it is not to be sent.
func (s *sender) publish(out *push.Buffer, d gateway.Sending) bool {
	var scratch [4]*subscription
	var ids [4]uint32
	c, m := s.conn, d.Message
	if d.Shared == "" && publishedAtQoS0(m) { // it goes live
		return false
	}
	origin := m.MQTT()
	options := publishOptions{version: c.peer.version, qos: d.QoS, id: d.ID, dup: d.Dup, subscriptionIDs: ids[:0]}
	subs := takers(s.match(scratch[:0], d), d)
	wanted := len(subs) == 0 && d.Dup && tokenCovers(c.Caller(), m.Subject) // what was begun is finished after UNSUBSCRIBE too
	for _, sub := range subs {
		sub.makeWay(out, m.Seq)
		if sub.NoLocal && origin.Client == c.mqtt.Client || sub.StartsWithWildcard() && topic.StartsWithDollar(m.Subject) {
			continue
		}
		wanted, options.retain = true, options.retain || sub.RetainAsPublished && origin.Retain
		if sub.ID != 0 {
			options.subscriptionIDs = append(options.subscriptionIDs, sub.ID)
		}
	}
	start := len(out.Bytes)
	if !wanted || !s.appendPublish(out, m, options) {
		return false
	}
	(*subscriptions)(s).useAliases(out, start)
	return true
}

func tokenCovers(caller *grant.Caller, name subject.Subject) bool {
	return caller.MayRead(subject.Set{subject.Pattern(name)}) == nil
}

// appendPublish reports false if the client takes no packet of that size.
func (s *sender) appendPublish(out *push.Buffer, m *push.Encoded, options publishOptions) (fits bool) {
	start := len(out.Bytes)
	out.Bytes = appendPublishWithin(out.Bytes, m, options, s.conn.peer.maxPacketBytes)
	if len(out.Bytes) == start {
		return false
	}
	out.Messages++
	return true
}

// answer takes a PUBACK, PUBREC or PUBCOMP, and keeps nothing of it. It never waits, so it may pass a request that has stalled.
// One that fits no message is ignored, but a client that waits for PUBREL gets it.
func (s *subscriptions) answer(ctx context.Context, ack *packet.Ack) error {
	id, step := ack.ID, stepOf(ack)
	if id >= firstRetainedID {
		s.mu.Lock()
		known := s.retained != nil && s.retained.answer(id, step)
		s.mu.Unlock()
		if !known && step == gateway.Received {
			s.releaseUnknown(id)
		}
		return nil
	}
	var done func(entry.Outcome)
	if step == gateway.Received {
		done = func(outcome entry.Outcome) {
			if outcome.Changed == 0 && outcome.Err == nil {
				s.releaseUnknown(id)
			}
		}
	}
	return s.conn.mqtt.Outgoing.Answer(ctx, id, step, done)
}

func (s *subscriptions) releaseUnknown(id uint16) {
	s.conn.send(&packet.Ack{Type: packet.PUBREL, ID: id, Reason: packet.PacketIdentifierNotFound})
}

func stepOf(ack *packet.Ack) gateway.Step {
	switch {
	case ack.Type == packet.PUBCOMP: // also with "not found", from a client that had completed it before
		return gateway.Completed
	case ack.Reason.Failed():
		return gateway.Refused
	case ack.Type == packet.PUBREC:
		return gateway.Received
	default:
		return gateway.Acked
	}
}
