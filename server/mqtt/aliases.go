package mqtt

import (
	"encoding/binary"
	"sync"

	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// A connection gives aliases to the first topics that it sends, up to these bounds, and keeps them.
const (
	maxAliases    = 32
	maxAliasBytes = 2 << 10
)

// aliases are the topics that a client knows by number.
type aliases struct {
	topics []string // by alias, from 1
	bytes  int
}

var unaliased = sync.Pool{New: func() any { return new([]byte) }}

// useAliases rewrites the PUBLISH packets that out has from start on, if the client allows aliases.
// It comes after the encoder, so that such a client still shares that work with others.
func (s *subscriptions) useAliases(out *push.Buffer, start int) {
	peer := &s.conn.peer
	if peer.aliasMaximum == 0 || start == len(out.Bytes) {
		return
	}
	if s.aliases == nil {
		s.aliases = new(aliases)
	}
	scratch := unaliased.Get().(*[]byte)
	defer unaliased.Put(scratch)
	*scratch, out.Bytes = append((*scratch)[:0], out.Bytes[start:]...), out.Bytes[:start]
	for rest := *scratch; len(rest) > 0; {
		_, length, headerBytes, _ := packet.Header(rest) // we made it
		out.Bytes = s.aliases.appendPacket(out.Bytes, rest[:headerBytes+length], headerBytes, peer)
		rest = rest[headerBytes+length:]
	}
}

// appendPacket appends a PUBLISH with an alias, or as it is if there is none for it or it would then be too large.
func (a *aliases) appendPacket(dst, publish []byte, headerBytes int, peer *peer) []byte {
	const aliasProperty, aliasBytes, qosBits = 0x23, 3, 0x06
	body := publish[headerBytes:]
	name, body := body[2:2+binary.BigEndian.Uint16(body)], body[2+binary.BigEndian.Uint16(body):]
	alias, known := a.find(name)
	if !known && (alias > min(maxAliases, peer.aliasMaximum) || a.bytes+len(name) > maxAliasBytes) {
		return append(dst, publish...)
	}

	with, start := packet.BeginLength(append(dst, publish[0]))
	if known {
		name = nil
	}
	with = packet.AppendString(with, name)
	if publish[0]&qosBits != 0 { // the packet id
		with, body = append(with, body[:2]...), body[2:]
	}
	properties, n := binary.Uvarint(body)
	with = binary.BigEndian.AppendUint16(append(binary.AppendUvarint(with, properties+aliasBytes), aliasProperty), alias)
	with = packet.EndLength(append(with, body[n:]...), start)

	if peer.maxPacketBytes != 0 && len(with)-len(dst) > int(peer.maxPacketBytes) {
		return append(with[:len(dst)], publish...)
	}
	if !known {
		a.topics, a.bytes = append(a.topics, string(name)), a.bytes+len(name)
	}
	return with
}

// find returns the alias that a topic has, or would get.
func (a *aliases) find(name []byte) (alias uint16, known bool) {
	for i, topic := range a.topics {
		if topic == string(name) {
			return uint16(i + 1), true
		}
	}
	return uint16(len(a.topics) + 1), false
}
