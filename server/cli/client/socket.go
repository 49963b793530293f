package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
)

// A frame holds the fields, of all the server's frames, that a subscriber acts on.
type frame struct {
	Op           string     `json:"op"`
	Cursor       string     `json:"cursor"`
	Full         bool       `json:"full"`
	Reason       string     `json:"reason"`
	HeartbeatMS  int64      `json:"heartbeat_ms"`
	ExpiresInMS  int64      `json:"expires_in_ms"`
	Code         fault.Code `json:"code"`
	Message      string     `json:"message"`
	Retry        bool       `json:"retry"`
	RetryAfterMS int64      `json:"retry_after_ms"`

	Total int               `json:"total"`
	Rows  []json.RawMessage `json:"rows"`

	raw []byte
}

// A socket is one WebSocket connection. It keeps its token fresh, and turns
// silence and error frames into errors.
type socket struct {
	conn     *websocket.Conn
	at       Endpoint
	locate   func() (Endpoint, error)
	patience time.Duration // the silence after which the connection counts as dead
	renewAt  time.Time     // zero unless a renewal is to come
}

type tokenFrame struct {
	Op    string `json:"op"`
	Token string `json:"token,omitempty"`
}

// dial opens a socket and sends connect. The answer is left to read.
func (c *Client) dial(ctx context.Context) (*socket, error) {
	at, err := c.Locate()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	conn, resp, err := websocket.Dial(ctx, at.route("/v1/ws", nil), &websocket.DialOptions{HTTPClient: at.httpClient()}) //nolint:bodyclose // Dial closes it
	if err != nil && resp != nil {
		body, _ := io.ReadAll(resp.Body) // already in memory
		return nil, answerError(at.URL, resp, body)
	} else if err != nil {
		return nil, networkError(at.URL, err)
	}
	conn.SetReadLimit(-1) // the server bounds its frames, by a setting that may have been higher for old messages

	s := &socket{conn: conn, at: at, locate: c.Locate, patience: attemptTimeout}
	if err := s.write(ctx, tokenFrame{"connect", at.Token}); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *socket) close() {
	_ = s.conn.CloseNow()
}

func (s *socket) write(ctx context.Context, request any) error {
	text, err := json.Marshal(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	if err := s.conn.Write(ctx, websocket.MessageText, text); err != nil {
		return networkError(s.at.URL, err)
	}
	return nil
}

func (s *socket) read(ctx context.Context) (frame, error) {
	if err := s.renewIfDue(ctx); err != nil {
		return frame{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	_, raw, err := s.conn.Read(ctx)
	if err != nil {
		return frame{}, s.readError(err)
	}
	f := frame{raw: raw}
	if err := json.Unmarshal(raw, &f); err != nil {
		// A connection cut just after a frame's header can read as a short frame.
		return frame{}, networkError(s.at.URL, err)
	}

	if f.HeartbeatMS > 0 {
		s.patience = time.Duration(f.HeartbeatMS) * time.Millisecond * 5 / 2 // two missed heartbeats
	}
	if f.ExpiresInMS > 0 && s.at.Minted {
		s.renewAt = time.Now().Add(time.Duration(f.ExpiresInMS/2) * time.Millisecond)
	}
	if f.Op == "error" {
		renewable := f.Code == fault.TokenExpired && s.at.Minted
		return frame{}, refusal(&fault.Error{Code: f.Code, Message: f.Message}, f.Retry || renewable, f.RetryAfterMS)
	}
	return f, nil
}

// renewIfDue needs no timer, since heartbeats wake the reader. If they are rarer
// than tokens last, the token expires and the next connection has a new one.
func (s *socket) renewIfDue(ctx context.Context) error {
	if s.renewAt.IsZero() || time.Now().Before(s.renewAt) {
		return nil
	}
	s.renewAt = time.Time{}
	at, err := s.locate()
	if err != nil {
		return err
	}
	if *at.URL != *s.at.URL {
		return &OutageError{Err: fmt.Errorf("the server has moved to %s", at.URL)}
	}
	return s.write(ctx, tokenFrame{"refresh", at.Token})
}

// readError matters when the error frame that explains a close did not arrive.
func (s *socket) readError(err error) error {
	closed, _ := errors.AsType[websocket.CloseError](err)
	code := fault.BadRequest
	switch closed.Code {
	case wire.CloseMisuse, websocket.StatusMessageTooBig:
	case wire.CloseTokenRefused:
		code = fault.Unauthorized
	default:
		return networkError(s.at.URL, err)
	}
	return fault.Errorf(code, "the server closed the connection with code %d: %s", closed.Code, closed.Reason)
}
