package mqtt

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// publishOptions are the parts of a PUBLISH that depend on who is sent it.
type publishOptions struct {
	version         packet.Version
	qos             uint8
	id              uint16
	dup, retain     bool
	subscriptionIDs []uint32
}

// appendPublish appends the whole packet for a message, which must not be a stub.
func appendPublish(dst []byte, m *push.Encoded, o publishOptions) []byte {
	dst, start := packet.BeginLength(append(dst, packet.PublishFirst(o.qos, o.dup, o.retain)))
	name := len(dst) + 2
	dst = topic.Append(append(dst, 0, 0), m.Subject)
	binary.BigEndian.PutUint16(dst[name-2:], uint16(len(dst)-name))
	if o.qos > 0 {
		dst = binary.BigEndian.AppendUint16(dst, o.id)
	}
	if o.version == packet.V5 {
		dst = appendProperties(dst, m, o.subscriptionIDs)
	}
	return packet.EndLength(m.AppendPayload(dst), start)
}

// appendProperties appends them after their length.
func appendProperties(dst []byte, m *push.Encoded, subscriptionIDs []uint32) []byte {
	dst, start := packet.BeginLength(dst)
	dst = packet.AppendSubscriptionIDs(dst, subscriptionIDs)
	fields, from := m.MQTT(), ""
	if fields.Native {
		from = m.From()
	}
	if !fields.Native || from != "" || m.ExpiresAt != 0 {
		var added packet.Properties
		if m.ExpiresAt != 0 {
			seconds := (m.ExpiresAt - clock.Millis() + 999) / 1000
			added.MessageExpiry = packet.Some(uint32(min(max(seconds, 1), math.MaxUint32)))
		}
		if fields.Native {
			addHeaders(&added, push.Envelope{From: from})
		} else {
			describe(&added, m)
		}
		dst = added.AppendOfPublish(dst)
	}
	return packet.EndLength(append(dst, fields.Properties...), start)
}

// carrier leaves out the headers that no string may hold, and those for which a client may hang up.
var carrier = bridge.Carrier{Takes: func(h bridge.Header) bool { return topic.Portable(h.Name) && topic.Portable(h.Value) }}

// describe sets the properties of a message that did not come by MQTT.
func describe(p *packet.Properties, m *push.Encoded) {
	if kind := m.ContentType(); kind != "" {
		p.ContentType, p.PayloadFormat = packet.Some(kind), packet.Optional[byte]{Value: 1, Set: kind != push.BytesType}
	}
	envelope := m.Envelope()
	if envelope.ReplyTo != "" {
		p.ResponseTopic = string(topic.Append(nil, envelope.ReplyTo))
	}
	addHeaders(p, envelope)
}

func addHeaders(p *packet.Properties, envelope push.Envelope) {
	for _, h := range carrier.AppendEnvelope(nil, envelope) {
		if !setProperty(p, h) {
			p.User = append(p.User, packet.UserProperty(h))
		}
	}
}

// setProperty reports whether a header stands for a property, and could be made one.
func setProperty(p *packet.Properties, h bridge.Header) bool {
	switch name := strings.ToLower(h.Name); {
	case name == contentTypeHeader:
		p.ContentType = packet.Some(h.Value)
	case name == responseTopicHeader && p.ResponseTopic == "" && h.Value != "" && !strings.ContainsAny(h.Value, "+#"):
		p.ResponseTopic = h.Value
	case name == correlationHeader && p.CorrelationData == nil:
		p.CorrelationData = append([]byte{}, h.Value...)
	case name == correlationBase64Header && p.CorrelationData == nil:
		data, err := base64.StdEncoding.DecodeString(h.Value)
		if err != nil {
			return false
		}
		p.CorrelationData = data
	default:
		return false
	}
	return true
}
