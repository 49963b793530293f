package socket

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/fault"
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

// A reader turns messages into requests, and is the [wsframe.Peer] of the decoders that it borrows.
type reader struct {
	conn       *conn
	frameBegan atomic.Int64 // when the frame that is being read did; zero between frames

	// Only for the goroutine that is the reader.
	decoder *wsframe.Decoder // nil while it is parked
	early   string           // what net/http had read past the handshake
	drained bool             // the last read left nothing behind
	waits   bool             // it could not park, so its next read does
	deflate bool             // permessage-deflate was negotiated
}

// start passes the reader's role on from the goroutine of the handshake.
func (r *reader) start() {
	socket := &r.conn.socket
	if len(r.early) > 0 || !socket.CanPark() || !socket.Park() {
		go r.conn.ReadLoop()
	}
}

// next reads one frame. If that is no valid request, the one that it returns tells the client so.
func (r *reader) next() (session.Request, error) {
	m, err := r.receive()
	if err != nil {
		return session.Request{}, err
	}
	if acks, more := r.gatherAcks(&m); acks != nil {
		m.share.Parsed()
		return session.Request{Kind: session.Verdict, Bytes: len(m.text) + more, Share: m.share, Run: acks.run}, nil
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
	if r.decoder == nil {
		r.decoder = wsframe.Borrow(r, r.deflate)
	}
	message, err := r.decoder.Next()
	if err != nil {
		return m, err
	}
	host, caller := r.conn.Host(), r.conn.Caller()
	limit := sizeLimit{int64(host.Config.Load().Limits.BatchBytes) + frameSlack, "limits.batch_bytes"}
	if caller.Locked() {
		limit = sizeLimit{int64(host.Config.Load().Auth.TokenBytes) + lockedSlack, "until a token is given"}
	}
	m.binary, m.share = message.Binary, host.Limits.Share(caller.Payer(), r.conn)

	r.frameBegan.Store(time.Now().UnixMilli())
	err = m.read(message.Content, limit)
	r.frameBegan.Store(0)
	switch {
	case err != nil:
	case message.Compressed:
		err = m.inflate(limit)
	default:
		err = m.share.Complete(context.Background(), len(m.text) > admit.FreeBytes)
	}
	if errors.Is(err, errCorrupt) {
		r.closeInvalid()
	}
	if err != nil {
		m.share.Release()
	}
	return m, err
}

// park gives up the decoder and the goroutine until more arrives, and reports whether it did.
func (r *reader) park() bool {
	if !r.drained || !r.decoder.Return() {
		return false
	}
	r.decoder, r.drained = nil, false
	if r.conn.socket.Park() {
		return true
	}
	r.waits = true
	return false
}

func (r *reader) Read(p []byte, mustWait bool) (n int, err error) {
	if len(r.early) > 0 {
		n = copy(p, r.early)
		r.early = strings.Clone(r.early[n:]) // or even an empty rest would keep all of it
		return n, nil
	}
	socket := &r.conn.socket
	if mustWait || r.waits {
		r.waits = false
		n, r.drained, err = socket.Await(p)
	} else {
		n, r.drained, err = socket.Receive(p)
	}
	if n == 0 && err == nil {
		return 0, wsframe.ErrIdle
	}
	socket.Alive.Store(true)
	return n, err
}

func (r *reader) Pinged() bool {
	r.conn.Host().Limits.Pace(r.conn.Payer())
	return !r.conn.Outbox.Stuck() // a peer that pings and never reads must not pile up pongs
}

func (r *reader) Answer(frame []byte) {
	const reasonOffset = 4 // in a close frame, after the header and the status
	switch {
	case frame[0] != wsframe.Final|wsframe.Close:
		r.conn.Outbox.Reply(frame)
	case len(frame) > reasonOffset && !utf8.Valid(frame[reasonOffset:]): // the library echoes a client's reason unchecked
		r.closeInvalid()
	default:
		r.conn.Close(frame)
	}
}

func (r *reader) closeInvalid() {
	r.conn.NoteEnd(fault.Errorf(fault.BadRequest, "the client sent a frame that cannot be decoded"))
	r.conn.Close(invalidPayload)
}

func (r *reader) StopReading() {
	r.conn.socket.StopReading()
}
