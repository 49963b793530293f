package mqtt

import (
	"context"
	"errors"
	"slices"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// A change is what one SUBSCRIBE does to a subscription.
type change struct {
	sub      *subscription
	options  topic.Subscription
	fresh    bool // the packet has opened it
	retained bool // it is to be sent the retained messages
}

// subscribe serves a SUBSCRIBE. All its filters go into one entry, and SUBACK follows once that is durable.
func (s *subscriptions) subscribe(ctx context.Context, p *packet.Subscribe) error {
	suback := packet.Suback{ID: p.ID, Reasons: make([]packet.Reason, len(p.Subscriptions))}
	var changes []change
	places := map[*subscription]int{} // in changes, since a packet may repeat a filter
	for i, asked := range p.Subscriptions {
		sub, fresh, err := s.findOrOpen(ctx, asked.Filter)
		switch {
		case errors.Is(err, topic.ErrMalformed):
			return malformedFilter(err)
		case s.closing():
			return nil
		case err != nil:
			s.conn.noteSubscribe(asked.Filter, err)
			s.refuse(&suback, i, err)
			continue
		}
		place, repeated := places[sub]
		if !repeated {
			place, changes = len(changes), append(changes, change{sub: sub, fresh: fresh})
			places[sub] = place
		}
		c := &changes[place]
		c.options = topic.Subscription{Filter: sub.Filter, QoS: asked.QoS, NoLocal: asked.NoLocal, RetainAsPublished: asked.RetainAsPublished, ID: p.SubscriptionID()}
		c.retained = c.retained || asked.RetainHandling == packet.SendRetained || asked.RetainHandling == packet.SendRetainedIfNew && fresh
		suback.Reasons[i] = packet.GrantedQoS0 + packet.Reason(asked.QoS)
	}
	return s.commit(ctx, changes, &suback)
}

func malformedFilter(err error) error {
	return &packet.Error{Reason: packet.MalformedPacket, Text: err.Error()}
}

func (s *subscriptions) findOrOpen(ctx context.Context, text string) (sub *subscription, fresh bool, err error) {
	c := s.conn
	if sub = s.table.find(text); sub != nil {
		return sub, false, s.holdBack(ctx, func() error { return c.Host().Limits.AllowRead(c.Payer()) })
	}
	filter, err := topic.ParseFilter(text)
	if err != nil {
		return nil, false, err
	}
	sub, err = s.open(ctx, filter, &rightsCheck{conn: c})
	return sub, true, err
}

// refuse gives one filter the reason for err. The packet has room for the text of the first only.
func (s *subscriptions) refuse(suback *packet.Suback, i int, err error) {
	suback.Reasons[i] = reasonOf(err, packet.SUBACK)
	if suback.Properties.ReasonString == "" {
		suback.Properties.ReasonString = s.conn.peer.explain(err)
	}
	s.conn.note(packet.SUBSCRIBE, suback.Reasons[i], err)
}

// commit makes the changes durable, and answers. Their subscriptions' messages wait meanwhile, since only
// the outcome says from which of them on the new options hold.
func (s *subscriptions) commit(ctx context.Context, changes []change, suback *packet.Suback) error {
	c := s.conn
	if len(changes) == 0 {
		c.send(suback)
		return nil
	}
	subs, options := make([]*subscription, len(changes)), make([]topic.Subscription, len(changes))
	for i, change := range changes {
		subs[i], options[i] = change.sub, change.options
	}
	s.setPhase(changing, subs...)
	seq, err := c.mqtt.ChangeAt(ctx, c.Caller(), options, nil)
	switch {
	case err == nil:
		err = s.takeEffect(ctx, changes, seq)
	case isOverLimit(err):
		s.undo(changes, suback, err)
		err = nil
	}
	if err != nil {
		return err
	}
	c.send(suback)
	s.setPhase(acknowledged, subs...)
	return nil
}

// isOverLimit reports whether err is certain to have changed nothing, and leaves the connection its session.
func isOverLimit(err error) bool {
	return slices.Contains([]fault.Code{fault.TooLarge, fault.StorageFull, fault.Overloaded, fault.RateLimited}, fault.Public(err).Code)
}

func (s *subscriptions) takeEffect(ctx context.Context, changes []change, seq uint64) error {
	var walks []*walk
	for _, c := range changes {
		position := s.configure(c.sub, c.options, seq, c.fresh)
		if c.retained && c.sub.Group == "" {
			walks = append(walks, &walk{sub: c.sub, queued: c.sub.QoS > 0, seq: seq, position: position})
		}
	}
	return s.beginRetained(ctx, walks)
}

func (s *subscriptions) undo(changes []change, suback *packet.Suback, cause error) {
	for _, c := range changes {
		s.conn.noteSubscribe(c.sub.Text, cause)
		if c.fresh {
			s.remove(c.sub)
		}
	}
	for i, reason := range suback.Reasons {
		if !reason.Failed() {
			s.refuse(suback, i, cause)
		}
	}
}

// unsubscribe serves an UNSUBSCRIBE, in one entry.
func (s *subscriptions) unsubscribe(ctx context.Context, p *packet.Unsubscribe) error {
	c := s.conn
	unsuback := packet.Unsuback{ID: p.ID, Reasons: make([]packet.Reason, len(p.Filters))}
	var removed []string
	for i, text := range p.Filters {
		if sub := s.table.find(text); sub != nil {
			s.remove(sub)
			removed = append(removed, text)
			continue
		}
		if _, err := topic.ParseFilter(text); errors.Is(err, topic.ErrMalformed) {
			return malformedFilter(err)
		}
		unsuback.Reasons[i] = packet.NoSubscriptionExisted
	}
	if len(removed) > 0 {
		if err := c.mqtt.Change(ctx, c.Caller(), nil, removed); err != nil {
			return err
		}
	}
	c.send(&unsuback)
	return nil
}
