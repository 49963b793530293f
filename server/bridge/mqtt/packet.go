package mqtt

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/eclipse/paho.golang/packets"

	codec "github.com/tidegate/tidegate/server/mqtt/packet"
)

// keptBytes is how much of an oversized message's payload is kept, for its note.
const keptBytes = 4 << 10

var errMalformed = errors.New("the broker sent a malformed packet")

// A packet is one from the broker.
type packet struct {
	content packets.Packet
	size    int       // of what was kept
	sent    time.Time // the latest that the broker can have sent it

	// An oversized message has no properties, and only the start of its payload.
	oversized bool
	omitted   int // bytes of the payload
}

// readPacket returns the next packet, and holds no more than about limit bytes of it.
// MQTT's own Maximum Packet Size would make the broker drop larger messages without telling.
func readPacket(r *bufio.Reader, limit func() int) (packet, error) {
	first, size, headerBytes, err := peekHeader(r)
	switch {
	case err != nil:
		return packet{}, err
	case size <= limit():
		p, err := packets.ReadPacket(r)
		if err != nil {
			return packet{}, err
		}
		return packet{content: p.Content, size: size}, nil
	case first>>4 != packets.PUBLISH:
		return packet{}, fmt.Errorf("the broker sent a packet of %d bytes that is no message", size)
	}
	_, _ = r.Discard(headerBytes) // they are buffered
	return skimMessage(r, first>>1&3, size)
}

// peekHeader returns a packet's first byte and the size of what follows its fixed header.
func peekHeader(r *bufio.Reader) (first byte, size, headerBytes int, _ error) {
	for n := 2; ; n++ {
		header, err := r.Peek(n)
		if err != nil {
			return 0, 0, 0, err
		}
		first, size, headerBytes, err = codec.Header(header)
		if err != nil {
			return 0, 0, 0, fmt.Errorf("%w: %w", errMalformed, err)
		}
		if headerBytes > 0 {
			return first, size, headerBytes, nil
		}
	}
}

// skimMessage reads past the body of a message, and keeps what it takes to name and acknowledge it.
func skimMessage(r *bufio.Reader, qos byte, size int) (packet, error) {
	b := &body{reader: r, left: size}
	m := &packets.Publish{QoS: qos, Properties: &packets.Properties{}}
	m.Topic = string(b.take(int(b.uint16())))
	if qos > 0 {
		m.PacketID = b.uint16()
	}
	properties, err := binary.ReadUvarint(b)
	if err != nil || properties > uint64(b.left) {
		return packet{}, cmp.Or(b.err, errMalformed)
	}
	b.skip(int(properties))
	m.Payload = b.take(min(b.left, keptBytes))
	p := packet{content: m, size: len(m.Topic) + len(m.Payload), oversized: true, omitted: b.left}
	b.skip(b.left)
	return p, b.err
}

// A body is the unread part of a packet. After an error it yields zeros.
type body struct {
	reader *bufio.Reader
	left   int
	err    error
}

// claim reports whether n more bytes may be read, and counts them.
func (b *body) claim(n int) bool {
	if b.err == nil && n > b.left {
		b.err = errMalformed
	}
	if b.err != nil {
		return false
	}
	b.left -= n
	return true
}

func (b *body) take(n int) []byte {
	data := make([]byte, n)
	if b.claim(n) {
		_, b.err = io.ReadFull(b.reader, data)
	}
	return data
}

func (b *body) skip(n int) {
	if b.claim(n) {
		_, b.err = b.reader.Discard(n)
	}
}

func (b *body) uint16() uint16 {
	return binary.BigEndian.Uint16(b.take(2))
}

func (b *body) ReadByte() (byte, error) {
	data := b.take(1)
	return data[0], b.err
}

// weight is how much of a link's window p takes.
func (p *packet) weight() int64 {
	return int64(min(p.size+packetBytes, windowBytes))
}

// isAnswer reports whether p answers a request of ours.
func (p *packet) isAnswer() bool {
	switch p.content.(type) {
	case *packets.Suback, *packets.Unsuback:
		return true
	}
	return false
}
