package client

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket"
)

// A Socket is a WebSocket. One goroutine may read while others send.
type Socket struct {
	tcp   *net.TCPConn
	ws    *websocket.Conn
	stop  func() bool
	frame bytes.Buffer // reader only
}

// Open returns a socket that has not given a token. It is closed when ctx ends.
// A receive buffer of zero bytes is the system's default.
func (u *User) Open(ctx context.Context, receiveBuffer int) (*Socket, error) {
	tcp, err := u.Dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &Socket{tcp: tcp, stop: context.AfterFunc(ctx, func() { tcp.Close() })}
	if receiveBuffer > 0 {
		_ = tcp.SetReadBuffer(receiveBuffer) // Fails only if already closed.
	}
	web := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return tcp, nil }}}
	ws, resp, err := websocket.Dial(ctx, "ws://"+u.Addr+"/v1/ws", &websocket.DialOptions{HTTPClient: web}) //nolint:bodyclose // Dial closes it
	if err != nil {
		s.Close()
		if resp != nil && resp.StatusCode != http.StatusSwitchingProtocols {
			err = RefusalOf(resp)
		}
		return nil, err
	}
	s.ws = ws
	ws.SetReadLimit(2 << 20)
	return s, nil
}

// Connect is [User.Open], and then gives the token in a connect frame, as a browser must.
func (u *User) Connect(ctx context.Context, receiveBuffer int) (*Socket, error) {
	s, err := u.Open(ctx, receiveBuffer)
	if err != nil {
		return nil, err
	}
	// If this fails, what there is to read says why.
	_ = s.Sendf(`{"op":"connect","token":"%s"}`, u.Token)
	if _, err := s.Await("connected"); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Send sends one frame.
func (s *Socket) Send(frame []byte) error {
	return s.ws.Write(context.Background(), websocket.MessageText, frame)
}

// Sendf formats a frame and sends it.
func (s *Socket) Sendf(format string, args ...any) error {
	return s.Send(fmt.Appendf(nil, format, args...))
}

// Begin sends the start of a frame, and never its end. Nothing else can be sent afterwards.
func (s *Socket) Begin(start []byte) error {
	w, err := s.ws.Writer(context.Background(), websocket.MessageText)
	if err == nil {
		_, err = w.Write(start)
	}
	return err
}

// Read returns the next frame, which is valid until the next read.
func (s *Socket) Read() (Frame, error) {
	_, r, err := s.ws.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	s.frame.Reset()
	_, err = s.frame.ReadFrom(r)
	return s.frame.Bytes(), err
}

// Await reads up to a frame with the given op. An error frame on the way is a [Refusal].
func (s *Socket) Await(op string) (Frame, error) {
	for {
		frame, err := s.Read()
		switch {
		case err != nil:
			return nil, err
		case frame.Op() == "error":
			return nil, frame.Refusal()
		case frame.Op() == op:
			return frame, nil
		}
	}
}

// Close resets the connection.
func (s *Socket) Close() {
	s.stop()
	s.tcp.Close()
	if s.ws != nil {
		_ = s.ws.CloseNow() // It only frees the buffers.
	}
}
