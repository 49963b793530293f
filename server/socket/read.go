package socket

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/wsframe"
)

// What a frame may hold beyond a batch and, before there is a token, beyond the longest one.
const (
	frameSlack  = 1 << 10
	lockedSlack = 32 << 10
)

// invalidPayload is the last frame for a client whose own cannot be decoded.
var invalidPayload = wsframe.AppendClose(nil, uint16(websocket.StatusInvalidFramePayloadData), "")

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
	buffered   *bufio.Reader
	early      []byte // what net/http had read past the handshake
	atRest     bool   // a control frame was the last thing that had arrived
	deflate    bool   // permessage-deflate was negotiated
	compressed bool   // the message that is being read is
}

// next reads one frame. If that is no valid request, the one that it returns tells the client so.
func (r *reader) next() (session.Request, error) {
	m, err := r.receive()
	if err != nil {
		return session.Request{}, err
	}
	parsed := &request{conn: r.conn, binary: m.binary}
	parsed.Request, parsed.invalid = wire.ParseRequest(m.text)
	m.share.Parsed()
	if m.refusal != nil {
		parsed.invalid = m.refusal
	}
	return session.Request{Kind: parsed.kind(), Bytes: len(m.text), Share: m.share, Run: parsed.run}, nil
}

// receive reads a message, and waits for the turn in which to parse it.
func (r *reader) receive() (m received, err error) {
	if err := r.takeCompressedBit(); err != nil {
		return m, err
	}
	kind, content, err := r.ws.Reader(context.Background())
	if err != nil {
		return m, err
	}
	host, caller := r.conn.Host(), r.conn.Caller()
	limit := sizeLimit{int64(host.Config.Limits.BatchBytes) + frameSlack, "limits.batch_bytes"}
	if caller.Locked() {
		limit = sizeLimit{int64(host.Config.Auth.TokenBytes) + lockedSlack, "until a token is given"}
	}
	m.binary, m.share = kind != websocket.MessageText, host.Limits.Share(caller.Payer(), r.conn)

	r.frameBegan.Store(time.Now().UnixMilli())
	err = m.read(content, limit)
	r.frameBegan.Store(0)
	switch {
	case err != nil:
	case r.compressed:
		err = m.inflate(limit)
	default:
		err = m.share.Complete(context.Background(), len(m.text) > admit.FreeBytes)
	}
	if errors.Is(err, errCorrupt) {
		r.conn.Close(invalidPayload)
	}
	if err != nil {
		m.share.Release()
	}
	return m, err
}

// takeCompressedBit notes whether the next frame begins a compressed message, and clears that bit in the library's buffer.
//
// The library is not told of permessage-deflate. It would keep a decompressor and a buffer for
// each idle connection, and could not skip the rest of a message without inflating it.
// So it passes the payload on as it came, and refuses the bit on any frame but a message's first.
func (r *reader) takeCompressedBit() error {
	if !r.deflate {
		return nil
	}
	head, err := r.buffered.Peek(1)
	if err != nil {
		return err
	}
	op := head[0] & wsframe.OpBits
	r.compressed = head[0]&wsframe.Compressed != 0 && (op == wsframe.Text || op == wsframe.Binary)
	if r.compressed {
		head[0] &^= wsframe.Compressed
	}
	return nil
}

// sawControlFrame prepares for what follows a ping or a pong between two messages, since the library reads on by itself.
// If nothing does yet, the reader leaves the library, and may park.
func (r *reader) sawControlFrame() {
	switch {
	case r.frameBegan.Load() != 0:
	case r.buffered.Buffered() == 0:
		r.atRest = true
	default:
		_ = r.takeCompressedBit() // it has no need to read
	}
}

// park gives up the goroutine until more arrives, and reports whether it did.
func (r *reader) park() bool {
	return r.conn.socket.CanPark() && r.buffered.Buffered() == 0 && len(r.early) == 0 && r.conn.socket.Park()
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
	const reasonOffset = 4 // in a close frame, after the header and the status
	switch {
	case frame[0] != wsframe.Final|wsframe.Close:
		r.conn.Outbox.Reply(frame)
	case len(frame) > reasonOffset && !utf8.Valid(frame[reasonOffset:]): // the library echoes a client's reason unchecked
		r.conn.Close(invalidPayload)
	default:
		r.conn.Close(frame)
	}
	return len(frame), nil
}

// Close ends the reading. The socket closes once the last frame is out.
func (r *reader) Close() error {
	return r.SetReadDeadline(time.Unix(0, 1))
}
