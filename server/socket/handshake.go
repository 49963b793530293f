package socket

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/wsframe"
)

// Accept upgrades a request whose origin has been checked, and returns at once so that
// net/http lets go of its goroutine and buffers. caller applies until a connect frame
// brings a token. If Accept returns an error, it has written no response.
// The host must be drained before the group is shut down.
func Accept(host *session.Host, group *netio.Group, w http.ResponseWriter, r *http.Request, caller *grant.Caller, from netip.Addr) error {
	if err := wsframe.CheckUpgrade(r); err != nil {
		return err
	}
	if c := upgrade(host, w, r, caller, from); c != nil && c.register(group) && !c.reader.park() {
		go c.ReadLoop()
	}
	return nil
}

// upgrade does the handshake. If that is refused, it has answered and returns nil.
func upgrade(host *session.Host, w http.ResponseWriter, r *http.Request, caller *grant.Caller, from netip.Addr) *conn {
	c, codec := new(conn), plainCodec
	if answer := negotiateDeflate(r.Header); answer != "" {
		w.Header().Set(extensionsHeader, answer)
		c.reader.deflate, codec = true, deflateCodec
	}
	c.Init(host, codec, c, caller, from)

	ws, err := websocket.Accept(hijacker{ResponseWriter: w, conn: c}, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true,
		OnPingReceived: func(context.Context, []byte) bool {
			c.reader.sawControlFrame()
			host.Limits.Pace(c.Payer())
			return !c.Outbox.Stuck() // a peer that pings and never reads must not pile up pongs
		},
		OnPongReceived: func(context.Context, []byte) { c.reader.sawControlFrame() },
	})
	if err != nil {
		host.Log.Debug("handshake refused", "error", err)
		return nil
	}
	ws.SetReadLimit(-1) // the reader has a limit that leaves the connection open
	c.reader.ws = ws
	return c
}

// hijacker hands the library the connection's reader and small buffers in place of net/http's.
type hijacker struct {
	http.ResponseWriter
	conn *conn
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	const (
		readBuffer  = 256 // larger payloads bypass it
		writeBuffer = 128 // keeps any control frame whole
	)
	raw, theirs, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	if err := h.conn.socket.Adopt(raw, h.conn); err != nil {
		return nil, nil, errors.Join(err, raw.Close())
	}
	r := &h.conn.reader
	r.Conn, r.conn, r.buffered = raw, h.conn, bufio.NewReaderSize(r, readBuffer)
	early, _ := theirs.Peek(theirs.Reader.Buffered())
	if len(early) > 0 {
		r.early = bytes.Clone(early)
	}
	return r, bufio.NewReadWriter(r.buffered, bufio.NewWriterSize(r, writeBuffer)), nil
}
