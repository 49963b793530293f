// Package mqtt is the MQTT listener, for versions 3.1.1 and 5, over TCP, TLS and WebSocket.
//
// A client's life is a [session.Session], and its packets are written by a [netio.Conn].
// What outlasts the connection is the gateway's.
package mqtt

import (
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/mqtt/packet"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
)

// A conn is one connection whose CONNECT has been read: the [session.Transport] of its session, and the [netio.Owner] of its socket.
type conn struct {
	socket netio.Conn
	session.Session
	ws   *webSocket // nil on a port of its own
	peer peer

	over      atomic.Bool // no further packet of the client takes effect
	shutState shutState   // flusher only

	listener  *Listener
	clientID  string
	mqtt      *gateway.MQTTSession // nil until the journal has answered the CONNECT, and if it refused
	timer     *time.Timer
	liveness  liveness
	reader    reader
	publishes publishes
	subs      subscriptions
	parting   parting
}

var codec = &session.Codec{
	Name: "mqtt", WriteBytes: netio.WriteBytes, Lingers: true,
	Farewell: func(t session.Transport, ending session.Ending) []byte { return t.(*conn).farewell(ending) },
	ClientID: func(t session.Transport) string { return printable(t.(*conn).clientID) },
}

// A shutState says how far the server has got with closing its half of a connection.
type shutState uint8

const (
	writing shutState = iota
	lastGathered
	shut
)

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
	c.NoteEnd(asFault(err))
	c.Dismiss(0, err)
}

// encode returns the bytes of a reply, or none if the client takes no packet of that size.
func (p *peer) encode(reply packet.Packet) []byte {
	encoded, fits := packet.AppendWithin(nil, reply, p.version, p.maxPacketBytes)
	if !fits {
		return nil
	}
	return encoded
}

// explain returns the reason string for an ack that refuses something.
func (p *peer) explain(err error) string {
	if p.terse {
		return ""
	}
	return textOf(err)
}

func (c *conn) Wake() { c.socket.Wake() }

func (c *conn) Cut() {
	c.over.Store(true)
	c.socket.Cut()
}

// WriteFailed lets the reader go on, since a client that has left may have sent publishes and a DISCONNECT first.
func (c *conn) WriteFailed() { c.Mute() }

// Gather adds to the session's packets what a WebSocket needs around them.
func (c *conn) Gather(out *push.Buffer, mayWait bool) push.Status {
	start := len(out.Bytes)
	status := c.Session.Gather(out, mayWait)
	last := false
	if c.over.Load() && c.shutState == writing {
		_, last = c.Outbox.Closed()
	}
	if c.ws != nil && c.shutState == writing {
		out.Bytes = c.ws.frame(out.Bytes, start, last)
	}
	if last {
		c.shutState = lastGathered
	}
	return status
}

// Flushed closes the server's half of the connection after its last packet.
func (c *conn) Flushed() {
	if c.shutState == lastGathered {
		c.shutState = shut
		c.socket.CloseWrite()
	}
	c.Session.Flushed()
}

func (c *conn) Released() {
	c.timer.Stop()
	c.Release()
}
