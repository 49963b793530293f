package packet

import (
	"encoding/binary"
	"strings"
)

// Subscribe asks for one subscription or more.
type Subscribe struct {
	ID            uint16
	Subscriptions []Subscription
	Properties    Properties
}

// A Subscription is a topic filter and its options.
type Subscription struct {
	Filter            string
	QoS               uint8
	NoLocal           bool
	RetainAsPublished bool
	RetainHandling    RetainHandling
}

// RetainHandling says whether a subscription begins with the retained messages.
type RetainHandling uint8

// The kinds of RetainHandling.
const (
	SendRetained RetainHandling = iota
	SendRetainedIfNew
	SendNoRetained
)

// The options of a subscription. 3.1.1 has only the first.
const (
	maximumQoSBits        = 0x03
	noLocalFlag           = 0x04
	retainAsPublishedFlag = 0x08
	retainHandlingBits    = 0x30
	reservedOptionBits    = 0xc0
)

// SubscriptionID returns the identifier for all of p's subscriptions, or 0.
func (p *Subscribe) SubscriptionID() uint32 {
	if len(p.Properties.SubscriptionIDs) == 0 {
		return 0
	}
	return p.Properties.SubscriptionIDs[0]
}

func (p *Subscribe) decode(r *reader) {
	p.ID = r.id()
	r.properties(&p.Properties, ofSubscribe)
	r.needList()
	for len(r.rest) > 0 {
		p.Subscriptions = append(p.Subscriptions, r.subscription())
	}
}

func (r *reader) needList() {
	if len(r.rest) == 0 {
		r.fail(ProtocolError, "its list is empty")
	}
}

func (r *reader) filter() string {
	filter := r.string()
	if filter == "" {
		r.fail(MalformedPacket, "a topic filter is empty")
	}
	return filter
}

func (r *reader) subscription() Subscription {
	filter, options := r.filter(), r.byte()
	s := Subscription{
		Filter:            filter,
		QoS:               options & maximumQoSBits,
		NoLocal:           options&noLocalFlag != 0,
		RetainAsPublished: options&retainAsPublishedFlag != 0,
		RetainHandling:    RetainHandling(options & retainHandlingBits >> 4),
	}
	switch {
	case options&reservedOptionBits != 0, r.version != V5 && options > 2:
		r.fail(MalformedPacket, "a subscription has reserved options")
	case s.QoS > 2:
		r.fail(ProtocolError, "there is no QoS 3")
	case s.RetainHandling > SendNoRetained:
		r.fail(ProtocolError, "there is no retain handling 3")
	case s.NoLocal && strings.HasPrefix(filter, "$share/"):
		r.fail(ProtocolError, "a shared subscription cannot be no-local")
	}
	return s
}

// Append adds the whole packet to dst.
func (p *Subscribe) Append(dst []byte, v Version) []byte {
	dst, start := BeginLength(append(dst, SUBSCRIBE.first()))
	dst = p.Properties.append(binary.BigEndian.AppendUint16(dst, p.ID), v, ofSubscribe)
	for _, s := range p.Subscriptions {
		options := s.QoS
		if v == V5 {
			options |= flag(s.NoLocal, noLocalFlag) | flag(s.RetainAsPublished, retainAsPublishedFlag) | byte(s.RetainHandling)<<4
		}
		dst = append(AppendString(dst, s.Filter), options)
	}
	return EndLength(dst, start)
}

// Suback has a reason for each subscription. In 3.1.1 every refusal becomes UnspecifiedError.
type Suback struct {
	ID         uint16
	Reasons    []Reason
	Properties Properties
}

func (p *Suback) decode(r *reader) {
	p.ID = r.id()
	r.properties(&p.Properties, ofReply)
	p.Reasons = r.reasons()
	for _, reason := range p.Reasons {
		if r.version != V5 && reason > UnspecifiedError {
			r.fail(ProtocolError, "it has no such return code")
		}
	}
}

func (r *reader) reasons() (reasons []Reason) {
	r.needList()
	for len(r.rest) > 0 {
		reasons = append(reasons, r.reason())
	}
	return reasons
}

// Append adds the whole packet to dst.
func (p *Suback) Append(dst []byte, v Version) []byte {
	dst, start := BeginLength(append(dst, SUBACK.first()))
	dst = p.Properties.append(binary.BigEndian.AppendUint16(dst, p.ID), v, ofReply)
	for _, reason := range p.Reasons {
		if v != V5 {
			reason = min(reason, UnspecifiedError)
		}
		dst = append(dst, byte(reason))
	}
	return EndLength(dst, start)
}

// Unsubscribe ends one subscription or more.
type Unsubscribe struct {
	ID         uint16
	Filters    []string
	Properties Properties
}

func (p *Unsubscribe) decode(r *reader) {
	p.ID = r.id()
	r.properties(&p.Properties, ofUnsubscribe)
	r.needList()
	for len(r.rest) > 0 {
		p.Filters = append(p.Filters, r.filter())
	}
}

// Append adds the whole packet to dst.
func (p *Unsubscribe) Append(dst []byte, v Version) []byte {
	dst, start := BeginLength(append(dst, UNSUBSCRIBE.first()))
	dst = p.Properties.append(binary.BigEndian.AppendUint16(dst, p.ID), v, ofUnsubscribe)
	for _, filter := range p.Filters {
		dst = AppendString(dst, filter)
	}
	return EndLength(dst, start)
}

// Unsuback has a reason for each filter, and none in 3.1.1.
type Unsuback struct {
	ID         uint16
	Reasons    []Reason
	Properties Properties
}

func (p *Unsuback) decode(r *reader) {
	p.ID = r.id()
	if r.version == V5 {
		r.properties(&p.Properties, ofReply)
		p.Reasons = r.reasons()
	}
}

// Append adds the whole packet to dst.
func (p *Unsuback) Append(dst []byte, v Version) []byte {
	dst, start := BeginLength(append(dst, UNSUBACK.first()))
	dst = p.Properties.append(binary.BigEndian.AppendUint16(dst, p.ID), v, ofReply)
	if v == V5 {
		for _, reason := range p.Reasons {
			dst = append(dst, byte(reason))
		}
	}
	return EndLength(dst, start)
}
