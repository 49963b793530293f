package socket

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/session"
)

// What a frame may hold beyond a batch and, before there is a token, beyond the longest one.
const (
	frameSlack  = 1 << 10
	lockedSlack = 32 << 10
)

// errIdle gets the library out of its read loop at a frame boundary, where it loses nothing.
var errIdle = errors.New("nothing more to read for now")

// A reader turns frames into requests, and is the connection as the library sees it. The library never
// touches the socket to write or to close, so it can neither block on a slow peer nor split one of our frames.
type reader struct {
	net.Conn
	conn       *conn
	ws         *websocket.Conn
	frameBegan atomic.Int64 // when the frame that is being read did; zero between frames

	// Only for the goroutine that is the reader.
	buffered *bufio.Reader
	early    []byte // what net/http had read past the handshake
	atRest   bool   // a control frame was the last thing that had arrived
}

// next reads one frame. If that is no valid request, the one that it returns tells the client so.
func (r *reader) next() (session.Request, error) {
	kind, content, err := r.ws.Reader(context.Background())
	if err != nil {
		return session.Request{}, err
	}
	host, caller := r.conn.Host(), r.conn.Caller()
	limit, setting := int64(host.Config.Limits.BatchBytes)+frameSlack, "limits.batch_bytes"
	if caller.Locked() {
		limit, setting = int64(host.Config.Auth.TokenBytes)+lockedSlack, "until a token is given"
	}

	r.frameBegan.Store(time.Now().UnixMilli())
	share := host.Limits.Share(caller.Payer(), r.conn)
	frame, err := share.ReadAll(content, limit)
	var refusal error
	if errors.Is(err, admit.ErrInboundFull) { // its start is enough to address the error
		frame, refusal, err = bytes.Clone(frame[:min(len(frame), frameSlack)]), err, nil
		share.Release()
	}
	if err == nil && (int64(len(frame)) == limit || refusal != nil) {
		var excess int64
		excess, err = io.Copy(io.Discard, content)
		if excess > 0 && refusal == nil {
			refusal = fault.Errorf(fault.TooLarge, "the frame is %d bytes; the limit is %d (%s)", limit+excess, limit, setting)
		}
	}
	r.frameBegan.Store(0)
	if err == nil {
		err = share.Complete(context.Background(), len(frame) > admit.FreeBytes)
	}
	if err != nil {
		share.Release()
		return session.Request{}, err
	}

	parsed := &request{conn: r.conn, binary: kind != websocket.MessageText}
	parsed.Request, parsed.invalid = wire.ParseRequest(frame)
	share.Parsed()
	if refusal != nil {
		parsed.invalid = refusal
	}
	return session.Request{Kind: parsed.kind(), Bytes: len(frame), Share: share, Run: parsed.run}, nil
}

// sawControlFrame lets the reader park after a ping or a pong, instead of staying in the library.
func (r *reader) sawControlFrame() {
	r.atRest = r.frameBegan.Load() == 0 && r.mayPark()
}

func (r *reader) mayPark() bool {
	return r.conn.socket.CanPark() && r.buffered.Buffered() == 0 && len(r.early) == 0
}

// park gives up the goroutine until more arrives, and reports whether it did.
func (r *reader) park() bool {
	return r.mayPark() && r.conn.socket.Park()
}

func (r *reader) Read(p []byte) (int, error) {
	switch {
	case r.atRest:
		r.atRest = false
		return 0, errIdle
	case len(r.early) > 0:
		n := copy(p, r.early)
		r.early = r.early[n:]
		if len(r.early) == 0 {
			r.early = nil
		}
		return n, nil
	}
	n, err := r.Conn.Read(p)
	r.conn.socket.Alive.Store(true)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // the library would take EOF for the end of an unfinished message
	}
	return n, err
}

// Write takes the library's answer to a control frame, whole.
func (r *reader) Write(frame []byte) (int, error) {
	if frame[0] == finalBit|opClose {
		r.conn.Close(frame)
	} else {
		r.conn.Outbox.Reply(frame)
	}
	return len(frame), nil
}

// Close ends the reading. The socket closes once the last frame is out.
func (r *reader) Close() error {
	return r.SetReadDeadline(time.Unix(0, 1))
}
