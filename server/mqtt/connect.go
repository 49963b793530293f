package mqtt

import (
	"cmp"
	"context"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/recent"
)

func peerOf(connect *packet.Connect) peer {
	asked := &connect.Properties
	return peer{
		version: connect.Version, terse: asked.RequestProblemInformation.Or(1) == 0,
		receiveMaximum: cmp.Or(asked.ReceiveMaximum, math.MaxUint16), aliasMaximum: asked.TopicAliasMaximum, maxPacketBytes: asked.MaximumPacketSize,
	}
}

// newConn takes over the socket of a handshake, and what came behind its CONNECT.
func newConn(h *handshake, caller *grant.Caller, connect *packet.Connect) (*conn, error) {
	c := &conn{listener: h.listener, ws: h.ws, peer: h.peer, clientID: h.clientID}
	c.reader.inflow, c.reader.ended = h.inflow, h.ended
	keepAlive := keepAliveOf(connect, h.host.Config.Load().MQTT.MaxKeepAlive)
	c.liveness.limit = time.Duration(keepAlive) * time.Second * 3 / 2
	c.Init(h.host, codec, c, caller, h.from)
	if keepAlive == 0 {
		_ = admit.SocketOf(h.raw).SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: time.Minute, Interval: 15 * time.Second, Count: 4})
	}
	return c, c.socket.Adopt(h.raw, c)
}

// keepAliveOf returns the seconds that hold for a client. One of 3.1.1 cannot be told of a limit, so it has none.
func keepAliveOf(connect *packet.Connect, limit time.Duration) uint16 {
	most := uint16(limit / time.Second)
	if connect.Version == packet.V5 && cmp.Or(connect.KeepAlive, math.MaxUint16) > most {
		return most
	}
	return connect.KeepAlive
}

// open answers the CONNECT, and starts the reader.
func (c *conn) open(group *netio.Group, connect *packet.Connect) {
	c.socket.SetPayer(c.Payer())
	if !group.Add(&c.socket) {
		last := c.peer.encode(&packet.Connack{Reason: packet.ServerUnavailable})
		if c.ws != nil {
			last = c.ws.frame(last, 0, true)
		}
		c.socket.Refuse(last)
		return
	}
	c.timer = time.AfterFunc(time.Hour, c.tick)
	err := c.Start()
	if err == nil {
		err = c.attach(connect)
	}
	if err != nil {
		c.NoteRefusal(recent.Attempt{Action: recent.Connect}, asFault(err))
		c.NoteEnd(nil)
		c.end(err)
	}
	go c.ReadLoop()
}

// attach gets the connection its session, and queues the CONNACK.
func (c *conn) attach(connect *packet.Connect) error {
	want, err := c.wanted(connect)
	if err != nil {
		return err
	}
	connack := c.connack(connect, want.Expiry)
	if c.peer.encode(connack) == nil {
		return brokenf(packet.PacketTooLarge, "a Maximum Packet Size of %d leaves no room for CONNACK", c.peer.maxPacketBytes)
	}
	if c.mqtt, err = c.Host().Gateway.MQTT.Connect(context.Background(), c.Caller(), want); err != nil {
		return err
	}
	c.listener.monitor.connections.Inc()
	c.parting.transient = want.Expiry == 0
	connack.SessionPresent = c.mqtt.Present
	if err := c.subs.resume(c); err != nil {
		return err
	}
	c.Greet(func() []byte {
		c.parting.accepted = true
		return c.peer.encode(connack)
	})
	c.subs.start()
	return nil
}

func (c *conn) wanted(connect *packet.Connect) (gateway.MQTTConnect, error) {
	want := gateway.MQTTConnect{
		ClientID: c.clientID, CleanStart: connect.CleanStart, Expiry: seconds(connect.Properties.SessionExpiry.Value),
		Window: int(c.peer.receiveMaximum), Ended: c.lostSession,
	}
	if connect.Version == packet.V311 && !connect.CleanStart {
		want.Expiry = c.Host().Config.Load().MQTT.SessionExpiry
	}
	if connect.Will == nil {
		return want, nil
	}
	will, err := draftOf(connect.Will.Publish(), c.Caller(), gateway.MQTTClient(c.Caller(), c.clientID), clock.Millis())
	want.Will, want.WillDelay = &will, seconds(connect.Will.Properties.WillDelay)
	return want, err
}

// connack returns the acceptance of a CONNECT. It leaves out the response information if that would be too much for the client.
func (c *conn) connack(connect *packet.Connect, expiry time.Duration) *packet.Connack {
	connack := &packet.Connack{Properties: packet.Properties{
		ReceiveMaximum: receiveMaximum, TopicAliasMaximum: aliasMaximum, MaximumPacketSize: uint32(c.packetLimit().bytes),
	}}
	longest := c.Host().Config.Load().MQTT.SessionExpiry
	if expiry > longest {
		connack.Properties.SessionExpiry = packet.Some(uint32(longest / time.Second))
	}
	keepAlive := keepAliveOf(connect, c.Host().Config.Load().MQTT.MaxKeepAlive)
	if keepAlive != connect.KeepAlive {
		connack.Properties.ServerKeepAlive = packet.Some(keepAlive)
	}
	if connect.ClientID == "" {
		connack.Properties.AssignedClientID = c.clientID
	}
	inbox := c.Caller().Inbox()
	if inbox != "" && connect.Properties.RequestResponseInformation.Value == 1 {
		connack.Properties.ResponseInformation = string(topic.Append(nil, inbox))
		if c.peer.encode(connack) == nil {
			connack.Properties.ResponseInformation = ""
		}
	}
	return connack
}

func (c *conn) packetLimit() sizeLimit {
	const largest = 1<<28 + 4 // that MQTT can describe
	return sizeLimit{int(min(c.Host().Config.Load().Limits.MessageBytes, largest)), "limits.message_bytes"}
}

// printable escapes what a terminal would obey or hide, as Go does in a string.
func printable(text string) string {
	quoted := strconv.QuoteToGraphic(text[:min(len(text), gateway.MaxClientIDBytes)])
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

func seconds(n uint32) time.Duration {
	return time.Duration(n) * time.Second
}
