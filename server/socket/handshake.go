package socket

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/admit"
)

// Listen returns a listener whose sockets suit long-lived, and perhaps stuck, connections.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1, Control: limitUnsent} // heartbeats find dead peers, so TCP need not
	config.SetMultipathTCP(false)                                   // its sockets may not inherit the limit
	return config.Listen(ctx, "tcp", address)
}

// Accept upgrades a request whose origin has been checked, and returns at once so that
// net/http lets go of its goroutine and buffers. caller applies until a connect frame
// brings a token. If Accept returns an error, it has written no response.
func (h *Hub) Accept(w http.ResponseWriter, r *http.Request, caller *grant.Caller, from netip.Addr) error {
	if !strings.Contains(strings.ToLower(r.Header.Get("Upgrade")), "websocket") {
		return protocol.Errorf(protocol.BadRequest,
			"this route needs a WebSocket handshake; behind a proxy, pass the Upgrade and Connection headers on")
	}
	c := &conn{hub: h, fd: -1, caller: caller, seat: admit.Seat{Address: from}}
	c.room.L = &c.mu

	var err error
	c.ws, err = websocket.Accept(hijacker{ResponseWriter: w, conn: c}, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true,
		OnPingReceived: func(context.Context, []byte) bool {
			c.sawControlFrame()
			return !c.backlogged() // a peer that pings and never reads must not pile up pongs
		},
		OnPongReceived: func(context.Context, []byte) { c.sawControlFrame() },
	})
	if err != nil {
		h.log.Debug("handshake refused", "error", err) // the library has answered
		return nil
	}
	c.ws.SetReadLimit(-1) // readRequest has a limit that leaves the connection open
	c.start()
	return nil
}

// hijacker hands the library a wire and small buffers in place of net/http's.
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
	c := h.conn
	if err := c.adopt(raw); err != nil {
		return nil, nil, errors.Join(err, raw.Close())
	}
	if early, _ := theirs.Peek(theirs.Reader.Buffered()); len(early) > 0 {
		c.early = bytes.Clone(early)
	}
	w := &wire{Conn: raw, conn: c}
	c.buffered = bufio.NewReaderSize(w, readBuffer)
	return w, bufio.NewReadWriter(c.buffered, bufio.NewWriterSize(w, writeBuffer)), nil
}

// adopt finds the socket under raw, and its descriptor if it has one.
func (c *conn) adopt(raw net.Conn) error {
	if pooled := admit.SocketOf(raw); pooled != nil {
		pooled.Use() // for good: heartbeats judge its life, and only its flusher may close it under a write
	}
	c.tcp = raw
	if secure, ok := raw.(*tls.Conn); ok {
		if c.spool, ok = secure.NetConn().(*spool); !ok {
			return errors.New("the listener beneath TLS is not spooled")
		}
		c.spool.hold(secure)
		c.tcp = c.spool.Conn
	}
	direct, ok := c.tcp.(syscall.Conn)
	if !ok {
		return nil
	}
	control, err := direct.SyscallConn()
	if err != nil {
		return err
	}
	if c.spool == nil { // TLS may hold bytes that epoll does not know of
		c.control = control
	}
	return control.Control(func(fd uintptr) { c.fd = int(fd) })
}

// A wire is the connection as the library sees it. The library never touches the socket
// to write or to close, so it can neither block on a slow peer nor split one of our frames.
type wire struct {
	net.Conn
	conn *conn
}

// errIdle gets the library out of its read loop at a frame boundary, where it loses nothing.
var errIdle = errors.New("nothing more to read for now")

func (w *wire) Read(p []byte) (int, error) {
	c := w.conn
	switch {
	case c.atRest:
		c.atRest = false
		return 0, errIdle
	case len(c.early) > 0:
		n := copy(p, c.early)
		if c.early = c.early[n:]; len(c.early) == 0 {
			c.early = nil
		}
		return n, nil
	}
	n, err := w.Conn.Read(p)
	c.alive.Store(true)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // the library would take EOF for the end of an unfinished message
	}
	return n, err
}

// Write takes one whole control frame.
func (w *wire) Write(frame []byte) (int, error) {
	c := w.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue(frame)
	if frame[0] == finalBit|opClose {
		c.beginClosing()
	}
	return len(frame), nil
}

// Close ends the reading. The socket closes once the last frame is out.
func (w *wire) Close() error {
	return w.SetReadDeadline(longAgo)
}
