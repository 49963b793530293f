package mqtt

import (
	"context"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// A head is what it takes to answer a publish.
type head struct {
	qos uint8
	dup bool
	id  uint16
}

// A batch is publishes that follow each other in one read.
type batch struct {
	drafts   []message.Draft
	heads    []head
	refusals []error // nil for each draft that could be made
	packet   packet.Publish
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) reset() {
	clear(b.drafts)
	clear(b.refusals)
	*b = batch{drafts: b.drafts[:0], heads: b.heads[:0], refusals: b.refusals[:0]}
}

// together returns where the publishes from start on end that can share an entry. An entry takes effect whole
// or not at all, so those are the ones that apply cannot refuse: at QoS 0, without an expiry, and no deletion.
func (b *batch) together(start, most int) (end int) {
	for end = start; end < min(len(b.drafts), start+most); end++ {
		if b.heads[end].qos != 0 || b.refusals[end] != nil || b.drafts[end].ExpiresAt != 0 || b.drafts[end].Deleted {
			break
		}
	}
	return end
}

// publishRun publishes the PUBLISH packets with which some packets begin, and returns the others.
func (c *conn) publishRun(ctx context.Context, packets []byte) (rest []byte, _ error) {
	b := batches.Get().(*batch)
	defer batches.Put(b)
	defer b.reset()
	rest, broken := c.decodePublishes(b, packets)
	for i := 0; i < len(b.drafts) && !c.over.Load(); {
		end := b.together(i, c.Host().Config.Load().Limits.PublishRate)
		counted := end > i+1 && c.allow(end-i) == nil
		if counted && c.submit(ctx, head{}, b.drafts[i:end]) == nil {
			i = end
			continue
		}
		for end = max(end, i+1); i < end && !c.over.Load(); i++ { // one by one, so that a refusal spares the others
			if err := c.publish(ctx, b.heads[i], b.drafts[i:i+1], b.refusals[i], counted); err != nil {
				return nil, err
			}
		}
	}
	return rest, broken
}

// decodePublishes fills b. It stops at a packet that is no PUBLISH, or at one that must end the connection.
func (c *conn) decodePublishes(b *batch, packets []byte) (rest []byte, _ error) {
	turn := c.parsingTurn(len(packets))
	defer turn.Release()
	caller, now, p := c.Caller(), clock.Millis(), &b.packet
	for len(packets) > 0 && packet.TypeOf(packets[0]) == packet.PUBLISH {
		first, body, others := cutPacket(packets)
		if err := p.Decode(c.peer.version, first, body); err != nil {
			return nil, err
		}
		if err := c.publishes.resolve(p); err != nil {
			return nil, err
		}
		var client uint64
		if c.subs.noLocal() || p.Retain { // a retained message meets later subscriptions too
			client = c.mqtt.Client
		}
		draft, refusal := draftOf(p, caller, client, now)
		b.drafts, b.heads, b.refusals = append(b.drafts, draft), append(b.heads, head{p.QoS, p.Dup, p.ID}), append(b.refusals, refusal)
		packets = others
	}
	return packets, nil
}

// publish hands one draft to the journal, or refuses it. Counted says that the payer's rate has allowed it. An error ends the connection.
func (c *conn) publish(ctx context.Context, h head, draft []message.Draft, refusal error, counted bool) error {
	if c.canRefuse(h) {
		if err := c.publishes.begin(h); err != nil {
			return err
		}
	}
	if refusal == nil {
		refusal = c.submitInTime(ctx, h, draft, counted)
	}
	if refusal == nil {
		return nil
	}
	c.notePublish(draft[0].Subject, refusal)
	if h.qos > 0 {
		c.AwaitAnswers() // acks leave in the order of their publishes
	}
	ack, err := c.answer(h, refusal)
	c.Outbox.Reply(ack)
	return err
}

// canRefuse reports whether the client can be told that a publish was refused.
func (c *conn) canRefuse(h head) bool {
	return h.qos > 0 && c.peer.version == packet.V5
}

// submitInTime holds back a client that is over a rate and cannot be told so. A repeat at QoS 2 cannot be refused either, as it may have taken effect.
func (c *conn) submitInTime(ctx context.Context, h head, draft []message.Draft, counted bool) error {
	const longestPause = 100 * time.Millisecond // so that an ending is noticed
	tell := c.canRefuse(h) && (h.qos == 1 || !h.dup)
	for {
		var err error
		if !counted {
			err = c.allow(1)
			counted = err == nil
		}
		if counted {
			err = c.submit(ctx, h, draft)
		}
		if err == nil || fault.Public(err).Code != fault.RateLimited || tell || c.over.Load() {
			return err
		}
		time.Sleep(min(fault.Public(err).RetryAfter(), longestPause))
	}
}

func (c *conn) allow(messages int) error {
	return c.Host().Limits.AllowPublish(c.Payer(), messages)
}

// submit hands the journal one entry. If it returns an error, nothing has happened.
func (c *conn) submit(ctx context.Context, h head, drafts []message.Draft) error {
	name := drafts[0].Subject // the drafts are used again before the outcome
	reply := func(outcome entry.Outcome) []byte {
		c.notePublish(name, outcome.Err)
		ack, err := c.answer(h, outcome.Err)
		if err != nil {
			c.end(err)
		}
		return ack
	}
	return c.Submit(0, len(drafts), reply, func(caller *grant.Caller, alone bool, done func(entry.Outcome)) error {
		switch h.qos {
		case 2:
			return c.mqtt.PublishOnce(ctx, caller, drafts, h.id, alone, done)
		case 1:
			return c.mqtt.Publish(ctx, caller, drafts, alone, done)
		default:
			return c.Host().Gateway.Publisher.PublishAsync(ctx, caller, drafts, alone, done)
		}
	})
}

// answer returns the ack of a publish, if it has one, or the error that must end the connection. An outcome that
// is unknown does that, since a client sends a publish again only after it has connected again.
func (c *conn) answer(h head, refusal error) (ack []byte, _ error) {
	kind := packet.PUBACK
	if h.qos == 2 {
		kind = packet.PUBREC
	}
	if h.qos == 2 && refusal != nil {
		c.publishes.end(h.id)
	}
	switch {
	case refusal == nil || fault.Public(refusal).Code == fault.Expired: // which is as good as delivered too late
		if h.qos == 0 {
			return nil, nil
		}
		return plainAck(kind, h.id), nil
	case c.peer.version == packet.V311, brokenBy(refusal) == nil && fault.Public(refusal).Code == fault.Unavailable:
		return nil, refusal
	}
	reason := reasonOf(refusal, kind)
	c.note(packet.PUBLISH, reason, refusal)
	if h.qos == 0 {
		return nil, nil
	}
	return c.peer.encode(&packet.Ack{Type: kind, ID: h.id, Reason: reason, Properties: packet.Properties{ReasonString: c.peer.explain(refusal)}}), nil
}

// plainAck returns an ack of success, which is the same in both versions.
func plainAck(kind packet.Type, id uint16) []byte {
	return []byte{byte(kind) << 4, 2, byte(id >> 8), byte(id)}
}

// release takes a PUBREL. PUBCOMP lets the client use the id again, so it waits until the session has forgotten that for good.
func (c *conn) release(ctx context.Context, id uint16) error {
	reply := func(outcome entry.Outcome) []byte {
		if outcome.Err != nil {
			c.end(outcome.Err)
			return nil
		}
		c.publishes.end(id)
		// In a resumed session this repeats a PUBREL whose answer was lost. MQTT.js would report
		// "not found" as a failed publish, which its application might then make a second time.
		if outcome.Changed == 0 && !c.mqtt.Present {
			return c.peer.encode(&packet.Ack{Type: packet.PUBCOMP, ID: id, Reason: packet.PacketIdentifierNotFound})
		}
		return plainAck(packet.PUBCOMP, id)
	}
	return c.Submit(1, 0, reply, func(caller *grant.Caller, _ bool, done func(entry.Outcome)) error {
		return c.mqtt.Release(ctx, caller, id, done)
	})
}
