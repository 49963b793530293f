package message

import "encoding/binary"

// MQTT is the packed [MQTTFields] of a message: a byte of flags and, for few, more after it. It is empty
// unless the message came by MQTT or is a retained message there. It is stored, and never shows in JSON.
type MQTT string

// MQTTFields are what only MQTT's subscribers need of a message.
type MQTTFields struct {
	QoS    uint8
	Retain bool   // it sets its topic's retained message or, as a deletion, clears that
	Client uint64 // a hash of the publishing session if a no-local subscription of that may meet it, or zero
	Seq    uint64 // of a retained copy: that of its original

	// The rest is only of a message that came by MQTT.
	Native     bool
	Text       bool    // the payload is the content of the string that is the data
	Spacing    Spacing // what compacting took from a payload of JSON
	Properties []byte  // those that are passed on unchanged, as a PUBLISH has them
}

// The flags, of which the lowest two bits are the QoS.
const (
	mqttQoS    = 1<<2 - 1
	mqttRetain = 1 << (iota + 1)
	mqttNative
	mqttText
	mqttOrigin // the client and the seq
	mqttProperties

	// MQTTMore says that something follows the flags.
	MQTTMore
)

// Size returns the bytes of the fields that vary in length.
func (f MQTTFields) Size() int { return len(f.Spacing) + len(f.Properties) }

// Pack returns f as a message holds it. Flags alone take no memory.
func (f MQTTFields) Pack() MQTT {
	var scratch [64]byte
	b := append(scratch[:0], f.QoS|bit(f.Retain, mqttRetain)|bit(f.Native, mqttNative)|bit(f.Text, mqttText))
	if f.Client != 0 || f.Seq != 0 {
		b[0] |= mqttOrigin
		b = binary.AppendUvarint(binary.AppendUvarint(b, f.Client), f.Seq)
	}
	if len(f.Properties) > 0 {
		b[0] |= mqttProperties
		b = append(binary.AppendUvarint(b, uint64(len(f.Properties))), f.Properties...)
	}
	b = append(b, f.Spacing...)
	b[0] |= bit(len(b) > 1, MQTTMore)
	return MQTT(b)
}

func bit(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// UnpackMQTT undoes [MQTTFields.Pack], given the first byte and the rest, which it does not copy.
func UnpackMQTT(flags byte, rest []byte) MQTTFields {
	f := MQTTFields{QoS: min(flags&mqttQoS, 2), Retain: flags&mqttRetain != 0, Native: flags&mqttNative != 0, Text: flags&mqttText != 0}
	if flags&mqttOrigin != 0 {
		f.Client, rest = cutUint(rest)
		f.Seq, rest = cutUint(rest)
	}
	if flags&mqttProperties != 0 {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return f
		}
		f.Properties, rest = rest[n:n+int(size)], rest[n+int(size):]
	}
	f.Spacing = rest
	return f
}

// cutUint takes a uvarint from the start of b. Damage gives zero.
func cutUint(b []byte) (n uint64, rest []byte) {
	n, size := binary.Uvarint(b)
	return n, b[max(size, 0):]
}

// Fields returns a copy of them all.
func (m MQTT) Fields() MQTTFields {
	if m == "" {
		return MQTTFields{}
	}
	return UnpackMQTT(m[0], []byte(m[1:]))
}

// Native reports whether the message came by MQTT.
func (m MQTT) Native() bool { return m != "" && m[0]&mqttNative != 0 }

// SetsRetained reports whether m becomes its topic's retained message. An inbox keeps none.
func (m *Message) SetsRetained() bool {
	return m.MQTT != "" && m.MQTT[0]&mqttRetain != 0 && !m.Deleted && !m.Subject.Reserved()
}

// RetainedCopy returns the snapshot that keeps m as its topic's retained message. It is in no history, and so has no seq of its own.
func (m *Message) RetainedCopy() Message {
	fields := m.MQTT.Fields()
	fields.Seq = m.Seq
	return Message{
		Subject: m.Subject.Retained(), Time: m.Time, Data: m.Data, Binary: m.Binary, ReplyTo: m.ReplyTo, ExpiresAt: m.ExpiresAt,
		From: m.From, Headers: m.Headers, MQTT: fields.Pack(), Retained: true,
	}
}

// QoS returns that of a message with the given seq. One that is guaranteed and did not come by MQTT counts as 2.
func (m MQTT) QoS(seq uint64) uint8 {
	switch {
	case m != "":
		return min(m[0]&mqttQoS, 2)
	case seq != 0:
		return 2
	default:
		return 0
	}
}
