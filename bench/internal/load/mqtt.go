package load

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"strings"
)

// MQTT is version 3.1.1 on bare TCP, with clean sessions. A guaranteed message has QoS 1.
type MQTT struct {
	QoS byte // of the subscriptions
}

// The first bytes of packets.
const (
	mqttConnect     = 0x10
	mqttConnack     = 0x20
	mqttPublish     = 0x30
	mqttPublishQoS1 = 0x32
	mqttPuback      = 0x40
	mqttSubscribe   = 0x82
	mqttSuback      = 0x90
	mqttUnsubscribe = 0xa2
	mqttUnsuback    = 0xb0
)

// A client has one request unanswered at a time, so all have this packet id.
const mqttID = "\x00\x01"

const (
	mqttAccepted  = "\x20\x02\x00\x00"
	mqttPublished = "\x40\x02" + mqttID
)

func (MQTT) socketPath() string { return "" }

func (m MQTT) subscribe(_ int, subject, _ string) []byte {
	return appendMQTT(mqttHello(), mqttSubscribe, []byte(mqttID), mqttFilter(subject), []byte{m.QoS})
}

func (MQTT) unsubscribe(_ int, subject string) []byte {
	return appendMQTT(nil, mqttUnsubscribe, []byte(mqttID), mqttFilter(subject))
}

// read takes bytes that may end anywhere.
func (m MQTT) read(stream []byte, pending *[]byte, to listener) (err error) {
	if len(*pending) > 0 {
		stream = append(*pending, stream...)
	}
	for err == nil && len(stream) > 0 {
		length, n := binary.Uvarint(stream[1:])
		end := 1 + n + int(length)
		if n <= 0 || end > len(stream) {
			break
		}
		err = m.readPacket(stream[0], stream[1+n:end], to)
		stream = stream[end:]
	}
	*pending = append((*pending)[:0], stream...)
	return err
}

func (m MQTT) readPacket(first byte, body []byte, to listener) error {
	switch {
	case first == mqttPublish && m.QoS == 0:
		return to.deliver(body)
	case first == mqttPublishQoS1 && m.QoS == 1:
		id := body[2+binary.BigEndian.Uint16(body):]
		to.reply(opBinary, []byte{mqttPuback, 2, id[0], id[1]})
		return to.deliver(body)
	case first == mqttConnack && bytes.Equal(body, []byte{0, 0}):
		return nil
	case first == mqttSuback && bytes.HasSuffix(body, []byte{m.QoS}):
		return to.hear(synced)
	case first == mqttUnsuback:
		return to.hear(unsubscribed)
	default:
		return fmt.Errorf("the server sent the packet %#x with % .40x", first, body)
	}
}

// mqttHello returns the CONNECT of a new client, without a keep-alive.
func mqttHello() []byte {
	const cleanSession = "\x00\x04MQTT\x04\x02\x00\x00"
	return appendMQTT(nil, mqttConnect, []byte(cleanSession), mqttString(rand.Text()[:16]))
}

func appendMQTTPublish(b, subject, data []byte, guaranteed bool) []byte {
	topic := subject[len("/"):]
	length := binary.BigEndian.AppendUint16(make([]byte, 0, 2), uint16(len(topic)))
	if guaranteed {
		return appendMQTT(b, mqttPublishQoS1, length, topic, []byte(mqttID), data)
	}
	return appendMQTT(b, mqttPublish, length, topic, data)
}

func appendMQTT(b []byte, first byte, parts ...[]byte) []byte {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	b = binary.AppendUvarint(append(b, first), uint64(length))
	for _, part := range parts {
		b = append(b, part...)
	}
	return b
}

func mqttFilter(pattern string) []byte {
	return mqttString(strings.Replace(pattern[len("/"):], "**", "#", 1))
}

func mqttString(s string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(s))), s...)
}

// expectMQTT reads one packet, which must be the given one.
func expectMQTT(r *bufio.Reader, want string) error {
	got, err := r.Peek(len(want))
	if err != nil {
		return fmt.Errorf("%w after % x", err, got)
	}
	if string(got) != want {
		return fmt.Errorf("the server answered % x, not % x", got, want)
	}
	_, err = r.Discard(len(want))
	return err
}
