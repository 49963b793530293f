package packet

import "encoding/binary"

// Publish carries a message.
type Publish struct {
	Topic       string // empty if Properties.TopicAlias stands for it
	Payload     []byte
	ID          uint16 // 0 at QoS 0
	QoS         uint8
	Dup, Retain bool
	Properties  Properties
}

// The flags in the first byte of a PUBLISH.
const (
	retainFlag = 0x01
	qosBits    = 0x06
	dupFlag    = 0x08
)

// Decode is the package's Decode for a PUBLISH. It overwrites p, so as not to allocate one.
func (p *Publish) Decode(v Version, first byte, body []byte) error {
	if err := checkFirst(first); err != nil {
		return err
	}
	*p = Publish{}
	r := reader{version: v, first: first, rest: body}
	p.decode(&r)
	return r.finish()
}

func (p *Publish) decode(r *reader) {
	p.QoS, p.Dup, p.Retain = r.first&qosBits>>1, r.first&dupFlag != 0, r.first&retainFlag != 0
	p.Topic = r.string()
	if p.QoS > 0 {
		p.ID = r.id()
	}
	r.properties(&p.Properties, ofPublish)
	p.Payload = r.take(len(r.rest))
	switch {
	case p.Dup && p.QoS == 0:
		r.fail(MalformedPacket, "DUP is set at QoS 0")
	case len(p.Properties.SubscriptionIDs) > 0 && !r.fromServer:
		r.fail(ProtocolError, "only a server's has a subscription identifier")
	case p.Topic != "" || p.Properties.TopicAlias == 0:
		r.checkTopic(p.Topic, "the topic", TopicNameInvalid)
	}
}

// PublishFirst returns the first byte of a PUBLISH.
func PublishFirst(qos uint8, dup, retain bool) byte {
	return PUBLISH.first() | qos<<1 | flag(dup, dupFlag) | flag(retain, retainFlag)
}

// Append adds the whole packet to dst.
func (p *Publish) Append(dst []byte, v Version) []byte {
	dst, start := BeginLength(append(dst, PublishFirst(p.QoS, p.Dup, p.Retain)))
	dst = AppendString(dst, p.Topic)
	if p.QoS > 0 {
		dst = binary.BigEndian.AppendUint16(dst, p.ID)
	}
	dst = p.Properties.append(dst, v, ofPublish)
	return EndLength(append(dst, p.Payload...), start)
}

// Ack is PUBACK, PUBREC, PUBREL or PUBCOMP.
type Ack struct {
	Type       Type
	ID         uint16
	Reason     Reason
	Properties Properties
}

// Decode is the package's Decode for the four types of Ack. It overwrites p, so as not to allocate one.
func (p *Ack) Decode(v Version, first byte, body []byte) error {
	if err := checkFirst(first); err != nil {
		return err
	}
	*p = Ack{Type: TypeOf(first)}
	r := reader{version: v, first: first, rest: body}
	p.decode(&r)
	return r.finish()
}

func (p *Ack) decode(r *reader) {
	p.ID = r.id()
	p.Reason = r.outcome(&p.Properties, ofReply)
}

// Append adds the whole packet to dst.
func (p *Ack) Append(dst []byte, v Version) []byte {
	dst, start := BeginLength(append(dst, p.Type.first()))
	dst = binary.BigEndian.AppendUint16(dst, p.ID)
	return EndLength(appendOutcome(dst, v, p.Reason, &p.Properties, ofReply), start)
}

// outcome reads a reason code and properties, where a packet may end before either.
func (r *reader) outcome(p *Properties, allowed []property) Reason {
	if r.version != V5 || len(r.rest) == 0 {
		return Success
	}
	reason := r.reason()
	if len(r.rest) > 0 {
		r.properties(p, allowed)
	}
	return reason
}

// appendOutcome writes the shortest form of what outcome reads.
func appendOutcome(dst []byte, v Version, reason Reason, p *Properties, allowed []property) []byte {
	if v != V5 {
		return dst
	}
	start := len(dst)
	dst = p.append(append(dst, byte(reason)), v, allowed)
	switch {
	case len(dst) > start+2:
		return dst
	case reason != Success:
		return dst[:start+1]
	}
	return dst[:start]
}
