package gateway

import (
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// These check the options of a publish that concern only consumers.

// deliveryTime returns when consumers may have a draft that is delayed.
func (p *Publisher) deliveryTime(d *message.Draft, guaranteed bool) (int64, error) {
	at, err := d.DeliveryTime(clock.Millis())
	switch limit := p.policy.Load().MaxBytes; {
	case err != nil:
		return 0, err
	case !guaranteed:
		return 0, fault.Errorf(fault.BadRequest, "only consumers wait for a delay, and they get no standard messages; publish it as guaranteed, or without a delay")
	case p.inspector.summary.Load().DelayedBytes >= limit:
		return 0, fault.Errorf(fault.StorageFull, "the delayed messages have used up their %d bytes (history.max_bytes); retry when some are due", limit)
	}
	return at, nil
}

// maxSuperseded bounds the distinct patterns that have a mark, since those are in memory.
const maxSuperseded = 500_000

func (p *Publisher) maySupersede(caller *grant.Caller, item *entry.Item) (err error) {
	if !item.Guaranteed {
		return fault.Errorf(fault.BadRequest, `a standard message has no place in the order of consumers' messages; publish it as guaranteed, or without "supersedes"`)
	}
	for _, pattern := range item.Supersedes {
		if subject.Subject(pattern).Reserved() {
			return fault.Errorf(fault.Forbidden, "%q belongs to the server; supersede only patterns whose first segment does not start with $", pattern)
		}
		if err := caller.MayPublish(subject.Subject(pattern)); err != nil {
			return err
		}
	}
	if p.inspector.summary.Load().Superseded < maxSuperseded {
		return nil
	}
	p.inspector.look(func(consumers consumer.Engine) {
		if !consumers.Marks().HasAll(item.Supersedes) {
			err = fault.Errorf(fault.StorageFull,
				"the server remembers its limit of %d superseded patterns; use one that has been superseded before, or lower history.report_age", maxSuperseded)
		}
	})
	return err
}
