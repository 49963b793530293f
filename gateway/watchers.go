package gateway

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/tidegate/tidegate/gateway/presence"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// Count has a client's subscription show in /$watchers for as long as it lasts, if a rule asks for that. It returns
// the one to use in its place. Allow is asked about the subjects that this would add. After an error, s is closed.
func (r *Reader) Count(s Subscription, payer fair.Payer, patterns subject.Set, allow func(subjects int) error) (Subscription, error) {
	var names []subject.Subject
	policy := r.policy.Load()
	for _, p := range patterns {
		if policy.Watchers(p) {
			names = append(names, p.Watchers())
		}
	}
	if names == nil {
		return s, nil
	}
	slices.Sort(names)
	names = slices.Compact(names) // patterns that are too long may share one

	added := r.presence.Unwatched(names)
	err := allow(len(added))
	if err == nil {
		err = cmp.Or(r.capacity.checkWatchers(payer, added), r.checkConsumersOf(names))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	r.presence.Watch(names, 1)
	return &counted{Subscription: s, presence: r.presence, names: names}, nil
}

// checkConsumersOf returns an error if a consumer has no room for more of these counts. Apply must take them whatever
// the room, so subscribers could otherwise fill the disk.
func (r *Reader) checkConsumersOf(names []subject.Subject) error {
	if !r.directory.TakesWatchers() {
		return nil
	}
	items := make([]entry.Item, len(names))
	for i, name := range names {
		items[i] = entry.Item{Message: message.Message{Subject: name}, Guaranteed: true}
	}
	return fault.WithoutIndex(r.checkConsumers(items))
}

// A counted subscription stops counting when it is closed, or when the gateway has ended it.
type counted struct {
	Subscription
	presence *presence.Reporter
	names    []subject.Subject
	ended    atomic.Bool
}

func (c *counted) Drain(out *push.Buffer) push.Status {
	status := c.Subscription.Drain(out)
	if c.Dismissed() {
		c.end()
	}
	return status
}

// Dismissed is that of a subscription which can end by itself, as a window can.
func (c *counted) Dismissed() bool {
	s, ok := c.Subscription.(interface{ Dismissed() bool })
	return ok && s.Dismissed()
}

func (c *counted) Close() {
	c.Subscription.Close()
	c.end()
}

func (c *counted) end() {
	if !c.ended.Swap(true) {
		c.presence.Watch(c.names, -1)
	}
}
