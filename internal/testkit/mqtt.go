package testkit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// An MQTT is a client that sends exactly the packets that it is given, and reads only when it is asked to.
type MQTT struct {
	net.Conn
	Version packet.Version
	Connack *packet.Connack // from [MQTT.Connect]

	t      testing.TB
	cut    func() error
	unread []byte
}

// DialMQTT opens a connection that is closed with the test. The URL's scheme is mqtt, mqtts, ws or wss. It checks no certificate.
func DialMQTT(t testing.TB, url string, version packet.Version) *MQTT {
	t.Helper()
	c, err := TryDialMQTT(t, url, version)
	if err != nil {
		t.Fatalf("dial: %v", err)
	}
	t.Cleanup(c.Cut)
	return c
}

// TryDialMQTT is [DialMQTT] for a server that may be down. The caller cuts the connection.
func TryDialMQTT(t testing.TB, url string, version packet.Version) (_ *MQTT, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	c, trusting := &MQTT{Version: version, t: t}, &tls.Config{InsecureSkipVerify: true} //nolint:gosec // a test's own server
	scheme, address, _ := strings.Cut(url, "://")
	if scheme == "ws" || scheme == "wss" {
		transport := dialer.Transport.(*http.Transport).Clone()
		transport.TLSClientConfig = trusting
		//nolint:bodyclose // the library closes it
		ws, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}, Subprotocols: []string{"mqtt"}})
		if err != nil {
			return nil, err
		}
		c.Conn, c.cut = websocket.NetConn(context.Background(), ws, websocket.MessageBinary), ws.CloseNow
		return c, nil
	}
	if c.Conn, err = dialer.Transport.(*http.Transport).DialContext(ctx, "tcp", address); err != nil {
		return nil, err
	}
	c.cut = c.Close
	if scheme == "mqtts" {
		c.Conn = tls.Client(c.Conn, trusting)
	}
	return c, nil
}

// Cut drops the connection without a DISCONNECT.
func (c *MQTT) Cut() {
	_ = c.cut()
}

// TrySend sends packets in one write.
func (c *MQTT) TrySend(packets ...packet.Packet) error {
	var out []byte
	for _, p := range packets {
		out = p.Append(out, c.Version)
	}
	_ = c.SetWriteDeadline(time.Now().Add(Patience))
	_, err := c.Write(out)
	return err
}

// Send is TrySend that must succeed.
func (c *MQTT) Send(packets ...packet.Packet) {
	c.t.Helper()
	if err := c.TrySend(packets...); err != nil {
		c.t.Fatalf("send: %v", err)
	}
}

// TryNext returns the next packet. It fails on one that a server must not send.
func (c *MQTT) TryNext() (packet.Packet, error) {
	_ = c.SetReadDeadline(time.Now().Add(Patience))
	for {
		first, length, headerBytes, err := packet.Header(c.unread)
		if err != nil {
			return nil, err
		}
		size := headerBytes + length
		if headerBytes > 0 && size <= len(c.unread) {
			body := c.unread[headerBytes:size:size]
			c.unread = c.unread[size:]
			return packet.DecodeFromServer(c.Version, first, body)
		}
		arrived := make([]byte, 16<<10)
		n, err := c.Read(arrived)
		if n == 0 && err != nil {
			return nil, err
		}
		c.unread = append(c.unread, arrived[:n]...)
	}
}

// Next is TryNext that must succeed.
func (c *MQTT) Next() packet.Packet {
	c.t.Helper()
	p, err := c.TryNext()
	if err != nil {
		c.t.Fatalf("read: %v", err)
	}
	return p
}

// NextMQTT returns the next packet, which must be a P, such as a *packet.Publish.
func NextMQTT[P packet.Packet](c *MQTT) P {
	c.t.Helper()
	next := c.Next()
	p, ok := next.(P)
	if !ok {
		c.t.Fatalf("got %s, want a %T", describePacket(next), p)
	}
	return p
}

func describePacket(p packet.Packet) string {
	return fmt.Sprintf("%T %.600s", p, fmt.Sprintf("%+v", p))
}

// Connect sends a CONNECT that must be accepted. A password gets the user name that 3.1.1 requires.
func (c *MQTT) Connect(connect packet.Connect) *MQTT {
	c.t.Helper()
	connect.UserName.Set = connect.UserName.Set || connect.Password != nil
	c.Send(&connect)
	c.Connack = NextMQTT[*packet.Connack](c)
	if c.Connack.Reason.Failed() {
		c.t.Fatalf("refused with 0x%02X: %s", c.Connack.Reason, c.Connack.Properties.ReasonString)
	}
	return c
}

// ExpectAck returns the next packet, which must be that ack.
func (c *MQTT) ExpectAck(kind packet.Type, id uint16, reason packet.Reason) *packet.Ack {
	c.t.Helper()
	ack := NextMQTT[*packet.Ack](c)
	if ack.Type != kind || ack.ID != id || ack.Reason != reason {
		c.t.Fatalf("got %v %d with 0x%02X %q, want %v %d with 0x%02X", ack.Type, ack.ID, ack.Reason, ack.Properties.ReasonString, kind, id, reason)
	}
	return ack
}

// Publish sends a PUBLISH, with id 1 if it needs one and has none, and completes its handshake. No other packet may come meanwhile.
func (c *MQTT) Publish(p packet.Publish) {
	c.t.Helper()
	if p.QoS > 0 && p.ID == 0 {
		p.ID = 1
	}
	c.Send(&p)
	switch p.QoS {
	case 1:
		c.ExpectAck(packet.PUBACK, p.ID, packet.Success)
	case 2:
		c.ExpectAck(packet.PUBREC, p.ID, packet.Success)
		c.Send(&packet.Ack{Type: packet.PUBREL, ID: p.ID})
		c.ExpectAck(packet.PUBCOMP, p.ID, packet.Success)
	}
}

// Ping sends PINGREQ, and wants PINGRESP to be the next packet.
func (c *MQTT) Ping() {
	c.t.Helper()
	c.Send(new(packet.Pingreq))
	NextMQTT[*packet.Pingresp](c)
}

// Disconnect sends a normal DISCONNECT, and drops what comes until the server has closed.
func (c *MQTT) Disconnect() {
	c.t.Helper()
	defer c.Cut()
	c.Send(new(packet.Disconnect))
	for {
		if _, err := c.TryNext(); err != nil {
			return
		}
	}
}

// ExpectEnd wants the server to close the connection next, in MQTT 5 after a DISCONNECT with the given reason, whose text it returns.
func (c *MQTT) ExpectEnd(reason packet.Reason) (text string) {
	c.t.Helper()
	if c.Version == packet.V5 {
		last := NextMQTT[*packet.Disconnect](c)
		text = last.Properties.ReasonString
		if last.Reason != reason {
			c.t.Fatalf("disconnected with 0x%02X %q, want 0x%02X", last.Reason, text, reason)
		}
	}
	c.ExpectClosed()
	return text
}

// ExpectClosed wants the server to close the connection without another packet.
func (c *MQTT) ExpectClosed() {
	c.t.Helper()
	defer c.Cut()
	p, err := c.TryNext()
	switch {
	case err == nil:
		c.t.Fatalf("got %s, want the connection closed", describePacket(p))
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded), errors.As(err, new(*packet.Error)):
		c.t.Fatalf("the connection was not closed: %v", err)
	}
}
