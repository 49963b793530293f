package testkit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// A Socket is a WebSocket client that reads only when it is asked to, so a test stalls it by doing nothing.
type Socket struct {
	*websocket.Conn
	t testing.TB
}

// A fixed receive buffer keeps the kernel from hiding a stalled reader behind megabytes.
var dialer = &http.Client{Transport: &http.Transport{
	DisableKeepAlives: true,
	DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return c, c.(*net.TCPConn).SetReadBuffer(64 << 10)
	},
}}

// TryDial opens a socket, with the API's token in the upgrade request. The caller closes it.
func (a API) TryDial(ctx context.Context) (*Socket, error) {
	header := http.Header{}
	if a.Token != "" {
		header.Set("Authorization", "Bearer "+a.Token)
	}
	//nolint:bodyclose // the library closes it
	conn, _, err := websocket.Dial(ctx, a.URL+"/v1/ws", &websocket.DialOptions{HTTPClient: dialer, HTTPHeader: header})
	if err != nil {
		return nil, err
	}
	return Wrap(a.T, conn), nil
}

// Wrap makes a Socket of a connection that was dialled in another way.
func Wrap(t testing.TB, conn *websocket.Conn) *Socket {
	conn.SetReadLimit(-1)
	return &Socket{Conn: conn, t: t}
}

// Dial opens a socket that is closed with the test.
func (a API) Dial() *Socket {
	a.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	s, err := a.TryDial(ctx)
	if err != nil {
		a.T.Fatalf("dial: %v", err)
	}
	a.T.Cleanup(s.Cut)
	return s
}

// Cut drops the connection without a close frame.
func (s *Socket) Cut() {
	_ = s.CloseNow()
}

// TrySend sends a string, bytes or anything to marshal, as a text frame.
func (s *Socket) TrySend(frame any) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return s.Write(ctx, websocket.MessageText, encode(frame))
}

// Send is TrySend that must succeed.
func (s *Socket) Send(frame any) {
	s.t.Helper()
	if err := s.TrySend(frame); err != nil {
		s.t.Fatalf("send: %v", err)
	}
}

// TryNext returns the next frame, heartbeats included. Like a browser, it fails on invalid UTF-8.
func (s *Socket) TryNext(ctx context.Context) (Frame, error) {
	kind, text, err := s.Read(ctx)
	if err != nil {
		return Frame{}, err
	}
	if kind != websocket.MessageText || !utf8.Valid(text) {
		return Frame{}, fmt.Errorf("not a text frame: %q", text)
	}
	return ParseFrame(text)
}

// Next returns the next frame that is not a heartbeat's ping.
func (s *Socket) Next() Frame {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for {
		f, err := s.TryNext(ctx)
		if err != nil {
			s.t.Fatalf("read: %v", err)
		}
		if f.Op != "ping" {
			return f
		}
	}
}

// Expect returns the next frame, which must have the given op.
func (s *Socket) Expect(op string) Frame {
	s.t.Helper()
	f := s.Next()
	if f.Op != op {
		s.t.Fatalf("got %s, want op %q", f, op)
	}
	return f
}

// Until returns the frames up to and including the first with the given op.
func (s *Socket) Until(op string) (frames []Frame) {
	s.t.Helper()
	for {
		f := s.Next()
		frames = append(frames, f)
		if f.Op == op {
			return frames
		}
		if f.Op == "error" {
			s.t.Fatalf("got %s while waiting for %q", f, op)
		}
	}
}

// Subscribe subscribes with id 1, unless options has another, and returns the frames from subscribed to synced.
func (s *Socket) Subscribe(pattern string, options JSON) []Frame {
	s.t.Helper()
	frame := JSON{"op": "subscribe", "id": 1, "subject": pattern}
	maps.Copy(frame, options)
	s.Send(frame)
	return s.Until("synced")
}

// Closed reads until the server closes the socket, and returns its close code and the frames before it.
func (s *Socket) Closed() (code int, frames []Frame) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for {
		f, err := s.TryNext(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			s.t.Fatal("the server did not close the socket")
		}
		if err != nil {
			return int(websocket.CloseStatus(err)), frames
		}
		frames = append(frames, f)
	}
}

// Outline describes frames in a few words each, for comparison with what a test expects:
// "subscribed", "resync history_trimmed", "snapshot /a 1", "update /a deleted", "synced full".
func Outline(frames ...Frame) []string {
	lines := make([]string, len(frames))
	for i, f := range frames {
		switch {
		case f.Op == "message" && f.Deleted:
			lines[i] = f.Type + " " + f.Subject + " deleted"
		case f.Op == "message":
			lines[i] = f.Type + " " + f.Subject + " " + string(f.Data)
		case f.Full:
			lines[i] = f.Op + " full"
		case f.Reason+f.Code != "":
			lines[i] = f.Op + " " + f.Reason + f.Code
		default:
			lines[i] = f.Op
		}
	}
	return lines
}

// WantOutline fails the test unless the frames have exactly the given [Outline].
func WantOutline(t testing.TB, frames []Frame, want ...string) {
	t.Helper()
	got := Outline(frames...)
	if !slices.Equal(got, want) {
		t.Fatalf("frames:\n got %.2000q\nwant %.2000q", got, want)
	}
}
