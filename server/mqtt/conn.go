// Package mqtt is the MQTT listener, for versions 3.1.1 and 5, over TCP, TLS and WebSocket.
//
// A client's life is a [session.Session], and its packets are written by a [netio.Conn].
// What outlasts the connection is the gateway's.
package mqtt

import (
	"github.com/tidegate/tidegate/server/mqtt/packet"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
)

// A conn is one connection whose CONNECT has been read: the [session.Transport] of its session, and the [netio.Owner] of its socket.
type conn struct {
	socket netio.Conn
	session.Session
	codec session.Codec
	peer  peer
	subs  subscriptions
}

// A peer is what a client's CONNECT says of the packets that it takes. It never changes.
type peer struct {
	version        packet.Version
	terse          bool   // it wants reason strings only in CONNACK and DISCONNECT
	receiveMaximum uint16 // 65,535 if it names none
	aliasMaximum   uint16
	maxPacketBytes uint32 // zero for no limit
}

// send queues a reply, without its reason string if that would make it too large for the client.
func (c *conn) send(p packet.Packet) {
	c.Outbox.Reply(c.peer.encode(p))
}

// end closes the connection because of err, which is a [packet.Error] or a fault. It does not block.
func (c *conn) end(err error) {
	c.Dismiss(0, err)
}

// encode returns the bytes of a reply, or none if the client takes no packet of that size.
func (p *peer) encode(reply packet.Packet) []byte {
	encoded, _ := packet.AppendWithin(nil, reply, p.version, p.maxPacketBytes)
	return encoded
}

// explain returns the reason string for an ack that refuses something.
func (p *peer) explain(err error) string {
	if p.terse {
		return ""
	}
	return textOf(err)
}
