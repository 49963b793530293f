package mqtt

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/recent"
	"github.com/tidegate/tidegate/server/session"
)

const (
	connectSlack = 96 << 10 // what a CONNECT may hold beyond the longest token: the largest will, and the rest
	versionBytes = 12       // of a CONNECT, within which it has named its version

	crowdedTimeout = time.Second // for the CONNECT, once limits.unauthenticated_connections is reached
	refusalGrace   = 2 * time.Second
)

var errNoToken = fault.Errorf(fault.Unauthorized,
	"this server allows nothing from this client without a token; send one from `tidegate token` as the password")

// A handshake is a connection until its CONNECT has been read. Like the head of
// an HTTP request, that has a deadline, a goroutine, and a socket that the pool may close.
type handshake struct {
	listener *Listener
	raw      net.Conn
	ws       *webSocket    // nil on a port of its own
	early    []byte        // what has been read from raw already
	caller   *grant.Caller // of a CONNECT without a password; nil for the anonymous one
	from     netip.Addr

	host           *session.Host
	group          *netio.Group
	inflow         inflow
	ended          bool   // the WebSocket has
	peer           peer   // its version is zero while the client could not be answered
	clientID, user string // once they are known
}

// run returns once the connection has been refused, or has a reader of its own.
func (h *handshake) run() {
	c, connect := h.accept()
	if c != nil {
		c.open(h.group, connect)
	}
}

// accept returns a connection whose token is good, or else has refused the client and closed its socket.
func (h *handshake) accept() (c *conn, _ *packet.Connect) {
	if !h.listener.beginHandshake() {
		_ = admit.SocketOf(h.raw).Close()
		return nil, nil
	}
	defer h.listener.handshakes.Done()
	_ = h.raw.SetDeadline(time.Now().Add(h.listener.Config.Load().Limits.HeaderTimeout))
	spare := context.AfterFunc(h.listener.open, h.interrupt)
	defer spare()

	connect, err := h.awaitConnect()
	if err == nil {
		pooled := admit.SocketOf(h.raw)
		pooled.Use()
		c, err = h.admit(connect, spare)
		pooled.Await()
	}
	if err != nil {
		h.inflow.drop()
		h.refuse(err)
	}
	return c, connect
}

// Dismiss implements [admit.Dismisser].
func (h *handshake) Dismiss(uint16, error) {
	h.interrupt()
}

func (h *handshake) interrupt() {
	_ = h.raw.SetReadDeadline(time.Unix(0, 1))
}

func (h *handshake) awaitConnect() (*packet.Connect, error) {
	release, crowded := h.listener.silent.Take(h, fair.At(h.from))
	if crowded != nil { // a refusal would let a silent crowd shut out whoever shares its address
		_ = h.raw.SetDeadline(time.Now().Add(crowdedTimeout))
	} else {
		defer release()
	}
	buffer := make([]byte, 1<<10)
	if err := h.readVersion(buffer); err != nil {
		return nil, err
	}
	var err error
	if h.host, h.group, err = h.listener.Backend(); err != nil {
		return nil, err
	}

	limit := sizeLimit{int(h.host.Config.Load().Auth.TokenBytes) + connectSlack, "auth.token_bytes, and room for a will"}
	h.inflow.share = h.host.Limits.Share(fair.At(h.from), h)
	for {
		size, err := h.inflow.first(limit)
		if err == nil && size > 0 {
			return h.decode(size)
		}
		if err == nil {
			err = h.read(buffer)
		}
		if err != nil {
			return nil, err
		}
	}
}

// readVersion reads just enough to know how to refuse the client.
func (h *handshake) readVersion(buffer []byte) error {
	for {
		first, length, headerBytes, err := packet.Header(h.inflow.bytes)
		switch {
		case len(h.inflow.bytes) > 0 && packet.TypeOf(first) != packet.CONNECT:
			return &packet.Error{Reason: packet.ProtocolError, Text: "the first packet is not CONNECT; is this the right port for the client, with or without TLS?"}
		case err != nil:
			return err
		case headerBytes > 0 && len(h.inflow.bytes) >= min(versionBytes, headerBytes+length):
			h.peer.version = versionOf(h.inflow.bytes[headerBytes:])
			return nil
		}
		if err := h.read(buffer); err != nil {
			return err
		}
	}
}

// versionOf returns the version in which to answer a CONNECT whose body begins so, or zero if it is not of MQTT.
func versionOf(body []byte) packet.Version {
	switch {
	case bytes.HasPrefix(body, []byte("\x00\x04MQTT\x05")):
		return packet.V5
	case bytes.HasPrefix(body, []byte("\x00\x04MQ")), bytes.HasPrefix(body, []byte("\x00\x06MQ")):
		return packet.V311
	default:
		return 0
	}
}

// errGone is a client that has left or stayed silent, and gets no answer.
var errGone = errors.New("no CONNECT has come")

func (h *handshake) read(buffer []byte) error {
	arrived := h.early
	h.early = nil
	if h.ended {
		return errGone
	}
	if len(arrived) == 0 {
		n, err := h.raw.Read(buffer)
		switch {
		case n == 0 && err != nil && h.inflow.share.Lost():
			return admit.ErrInboundFull
		case n == 0 && err != nil:
			return errors.Join(errGone, err)
		}
		arrived = buffer[:n]
	}
	if h.ws != nil {
		var more bool
		arrived, more = h.ws.unframe(arrived)
		h.ended = !more
	}
	h.inflow.add(arrived)
	return nil
}

func (h *handshake) decode(size int) (*packet.Connect, error) {
	whole, share, err := h.inflow.take(size)
	if err != nil {
		return nil, err
	}
	defer share.Release()
	first, body, _ := cutPacket(whole)
	decoded, err := packet.Decode(0, first, body)
	if err != nil {
		h.peer.version = brokenBy(err).Version
		return nil, err
	}
	connect := decoded.(*packet.Connect)
	h.peer, h.clientID = peerOf(connect), connect.ClientID
	return connect, nil
}

// admit makes a connection of a CONNECT. If it returns an error, the socket is still the handshake's.
func (h *handshake) admit(connect *packet.Connect, keepSocket func() bool) (*conn, error) {
	switch {
	case connect.Properties.AuthenticationMethod.Set:
		return nil, &packet.Error{Reason: packet.BadAuthenticationMethod, Text: "this server has no authentication methods; send a token as the password"}
	case len(connect.ClientID) > gateway.MaxClientIDBytes:
		return nil, brokenf(packet.ClientIdentifierNotValid, "the client id is %d bytes; the limit is %d", len(connect.ClientID), gateway.MaxClientIDBytes)
	}
	caller, err := h.identify(string(bytes.TrimSpace(connect.Password)))
	if err != nil {
		return nil, err
	}
	h.user = caller.User
	if connect.ClientID == "" {
		h.clientID = "tg" + strings.ToLower(rand.Text()[:21]) // 23 letters and digits, which any server would take
	}
	if !keepSocket() {
		return nil, errGone
	}
	_ = h.raw.SetDeadline(time.Time{})
	c, err := newConn(h, caller, connect)
	if err != nil {
		return nil, errors.Join(errGone, err)
	}
	return c, nil
}

func (h *handshake) identify(token string) (*grant.Caller, error) {
	caller := h.caller
	if token != "" || caller == nil {
		var err error
		caller, err = h.host.Verifier.Verify(token)
		if err != nil {
			h.host.Events.Refused(recent.Client{Transport: codec.Name, ClientID: printable(h.clientID), Address: h.from}, recent.Attempt{Action: recent.Connect}, err)
		}
		if err != nil && fault.Public(err).Code == fault.Unauthorized {
			return nil, &packet.Error{Reason: packet.BadUserNameOrPassword, Text: textOf(err)}
		}
		if err != nil {
			return nil, err
		}
	}
	if caller.Locked() {
		return nil, errNoToken
	}
	return caller.From(h.from), nil
}

// refuse answers the client if it can be answered, and closes the socket once that cannot cost it the answer.
func (h *handshake) refuse(cause error) {
	defer admit.SocketOf(h.raw).Close()
	var last []byte
	if errors.Is(cause, errGone) {
		h.listener.Log.Debug("an MQTT connection ended before its CONNECT", "error", cause, "address", h.from)
	} else {
		reason := reasonOf(cause, packet.CONNACK)
		h.listener.monitor.note(packet.CONNECT, reason, cause, identity{h.clientID, h.user, h.from})
		if h.peer.version != 0 {
			last = h.peer.encode(&packet.Connack{Reason: reason, Properties: packet.Properties{ReasonString: textOf(cause)}})
		}
	}
	if h.ws != nil {
		last = h.ws.frame(last, 0, true)
	}
	if len(last) == 0 {
		return
	}
	_ = h.raw.SetDeadline(time.Now().Add(refusalGrace))
	if _, err := h.raw.Write(last); err == nil && h.listener.open.Err() == nil {
		_ = h.raw.(interface{ CloseWrite() error }).CloseWrite()
		_, _ = io.Copy(io.Discard, admit.SocketOf(h.raw))
	}
}
