package wsframe

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// ErrIdle says that no message has begun, and that nothing is lost by asking again later.
var ErrIdle = errors.New("nothing more to read for now")

// A Peer is the connection that a [Decoder] reads. The decoder never writes to its socket or
// closes it, so it can neither block on a slow client nor split one of the server's frames.
type Peer interface {
	// Read returns the next bytes. Unless it must wait for them, it may return [ErrIdle].
	Read(p []byte, mustWait bool) (int, error)
	// Pinged reports whether a ping is to be answered.
	Pinged() bool
	// Answer takes a pong or a close frame, whole.
	Answer(frame []byte)
	// StopReading makes Read fail. Any goroutine may call it.
	StopReading()
}

// A Decoder reads messages with coder/websocket, which checks their frames and answers control frames.
//
// The library's state and buffers would be half of an idle connection's memory, and between
// two messages they say nothing about it. So a connection borrows a decoder while it has bytes to read.
type Decoder struct {
	ws       *websocket.Conn
	buffered *bufio.Reader
	loan
}

// A loan is what a decoder knows of its present peer.
type loan struct {
	peer       Peer
	deflate    bool // permessage-deflate was negotiated
	stage      stage
	compressed bool      // the message that comes next, or is being read
	timeout    time.Time // of the first control frame; zero if there has been none
}

// A stage is where a decoder is in its peer's frames.
type stage uint8

const (
	betweenFrames stage = iota // the library has not been called
	beforeMessage              // it is reading control frames, or a message's first header
	afterControl               // a control frame was the last thing that had arrived
	inMessage
)

// A Message is what a client has sent. Its content must be read to the end before the next.
type Message struct {
	Content    io.Reader
	Binary     bool
	Compressed bool // and so is Content
}

var decoders = sync.Pool{New: func() any { return newDecoder() }}

// Borrow returns a decoder for a peer that is between two messages. After any error but [ErrIdle], it must be dropped.
func Borrow(peer Peer, deflate bool) *Decoder {
	d := decoders.Get().(*Decoder)
	d.loan = loan{peer: peer, deflate: deflate}
	return d
}

// Return gives d up between two messages, and reports whether it did. It does not while it holds bytes of the next.
// The peer's last Read must not have failed, but with [ErrIdle].
func (d *Decoder) Return() bool {
	if d.buffered.Buffered() > 0 {
		return false
	}
	// When a control frame takes too long, the library closes itself from another goroutine. That must not hit the next peer.
	if d.timeout.IsZero() || time.Now().Before(d.timeout) {
		d.loan = loan{}
		decoders.Put(d)
	}
	return true
}

// Next returns the next message, once it has begun.
func (d *Decoder) Next() (Message, error) {
	d.stage = betweenFrames
	if _, err := d.buffered.Peek(1); err != nil {
		return Message{}, err
	}
	d.stage = beforeMessage
	d.takeCompressedBit()
	kind, content, err := d.ws.Reader(context.Background())
	d.stage = inMessage
	return Message{Content: content, Binary: kind != websocket.MessageText, Compressed: d.compressed}, err
}

// takeCompressedBit notes whether the frame in the buffer begins a compressed message, and clears that bit.
//
// The library is not told of permessage-deflate, since it could not skip the rest of a message without
// inflating it. So it passes the payload on as it came, and refuses the bit on any frame but a message's first.
func (d *Decoder) takeCompressedBit() {
	head, _ := d.buffered.Peek(1)
	op := head[0] & OpBits
	d.compressed = d.deflate && head[0]&Compressed != 0 && (op == Text || op == Binary)
	if d.compressed {
		head[0] &^= Compressed
	}
}

// sawControlFrame prepares for what follows a ping or a pong, since the library reads on by itself.
func (d *Decoder) sawControlFrame(ctx context.Context) {
	if d.timeout.IsZero() {
		d.timeout, _ = ctx.Deadline()
	}
	switch {
	case d.stage == inMessage:
	case d.buffered.Buffered() == 0:
		d.stage = afterControl
	default:
		d.takeCompressedBit()
	}
}

func newDecoder() *Decoder {
	const readBuffer = 4 << 10 // larger payloads bypass it
	d := new(Decoder)
	conn := &libraryConn{decoder: d, header: http.Header{}}
	d.buffered = bufio.NewReaderSize(conn, readBuffer)

	// A handshake is the only way to a connection of the library.
	request := &http.Request{Method: http.MethodGet, ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
	}}
	ws, err := websocket.Accept(conn, request, &websocket.AcceptOptions{
		OnPongReceived: func(ctx context.Context, _ []byte) { d.sawControlFrame(ctx) },
		OnPingReceived: func(ctx context.Context, _ []byte) bool {
			d.sawControlFrame(ctx)
			return d.peer.Pinged()
		},
	})
	if err != nil {
		panic(err) // the request is always the same
	}
	runtime.SetFinalizer(ws, nil) // it has nothing to close, and would keep a dropped decoder for ever, as that is a cycle
	ws.SetReadLimit(-1)           // the reader of a message has a limit that leaves the connection open
	d.ws = ws
	return d
}

// A libraryConn is a decoder's peer as the library sees it, and the response to the handshake that made the decoder.
type libraryConn struct {
	net.Conn // nil: the library only reads, writes and closes
	decoder  *Decoder
	header   http.Header
}

func (c *libraryConn) Header() http.Header { return c.header }
func (c *libraryConn) WriteHeader(int)     {}

func (c *libraryConn) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	const writeBuffer = 128 // keeps any control frame whole
	return c, bufio.NewReadWriter(c.decoder.buffered, bufio.NewWriterSize(c, writeBuffer)), nil
}

func (c *libraryConn) Read(p []byte) (int, error) {
	d := c.decoder
	if d.stage == afterControl {
		return 0, ErrIdle // which gets the library out of its loop where it loses nothing
	}
	n, err := d.peer.Read(p, d.stage != betweenFrames)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // the library would take EOF for the end of an unfinished message
	}
	return n, err
}

func (c *libraryConn) Write(frame []byte) (int, error) {
	c.decoder.peer.Answer(frame)
	return len(frame), nil
}

func (c *libraryConn) Close() error {
	c.decoder.peer.StopReading()
	return nil
}
