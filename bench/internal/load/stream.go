package load

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	streamID      = 1
	defaultWindow = 1<<16 - 1
	defaultFrame  = 16 << 10
	receiveWindow = 1 << 24
)

// A Stream sends numbered messages by gRPC's PublishStream, on a connection of its own. It speaks
// HTTP/2 on the caller's goroutine. Each request has its own frames, and they are flushed when it must wait.
type Stream struct {
	conn    net.Conn
	socket  *bufio.ReadWriter
	frames  *http2.Framer
	encoder requestEncoder
	depth   int

	next       Stamp
	unanswered int
	ended      bool

	connRoom, streamRoom int // what flow control lets it send
	initialRoom          int // of a stream, by the server's settings
	received             int // since it last gave the server more room

	request, answers []byte
}

// NewStream connects publisher 0, which keeps up to depth requests unanswered.
func NewStream(ctx context.Context, addr string, batch Batch, depth int) (*Stream, error) {
	conn, _, err := At(addr).dial(ctx, new(net.Dialer))
	if err != nil {
		return nil, err
	}
	batch.Size = max(1, batch.Size)
	s := &Stream{
		conn: conn, socket: bufio.NewReadWriter(bufio.NewReaderSize(conn, 64<<10), bufio.NewWriterSize(conn, 64<<10)),
		encoder: requestEncoder{batch: batch, head: batch.head()}, depth: depth,
		connRoom: defaultWindow, streamRoom: defaultWindow, initialRoom: defaultWindow,
	}
	s.frames = http2.NewFramer(s.socket, s.socket)
	s.frames.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	if err := s.open(addr); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stream) open(addr string) error {
	var block bytes.Buffer
	headers := hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":authority", addr}, {":path", "/tidegate.v1.Tidegate/PublishStream"},
		{"content-type", "application/grpc"}, {"te", "trailers"},
	} {
		_ = headers.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}) // A buffer takes all.
	}
	_, err := s.socket.WriteString(http2.ClientPreface)
	return errors.Join(err,
		s.frames.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow}),
		s.frames.WriteWindowUpdate(0, receiveWindow-defaultWindow),
		s.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: streamID, BlockFragment: block.Bytes(), EndHeaders: true}),
		s.socket.Flush())
}

// Next returns the stamp of the next message. Its counter is the number sent.
func (s *Stream) Next() Stamp {
	return s.next
}

// Publish sends the next request, once there is room for it. Close interrupts it.
func (s *Stream) Publish() error {
	s.request = s.encoder.append(s.request[:0], s.next)
	for rest := s.request; len(rest) > 0; {
		var err error
		if n := min(len(rest), defaultFrame, s.connRoom, s.streamRoom); n > 0 && s.unanswered < s.depth {
			err = s.frames.WriteData(streamID, false, rest[:n])
			rest, s.connRoom, s.streamRoom = rest[n:], s.connRoom-n, s.streamRoom-n
		} else {
			err = s.read()
		}
		if err != nil {
			return fmt.Errorf("publish: %w", err)
		}
	}
	s.unanswered++
	s.next.Counter += s.encoder.batch.Size
	return nil
}

// Flush sends the requests that wait for more to join them.
func (s *Stream) Flush() error {
	return s.socket.Flush()
}

// Finish ends the requests, and waits until each is answered and the stream has ended well.
func (s *Stream) Finish() error {
	err := s.frames.WriteData(streamID, true, nil)
	for err == nil && !s.ended {
		err = s.read()
	}
	if err != nil {
		return fmt.Errorf("finish publishing: %w", err)
	}
	return nil
}

// Close closes the connection. It is safe to call during Publish and Finish.
func (s *Stream) Close() {
	_ = s.conn.Close() // What is buffered was never counted as acknowledged.
}

// read handles one frame.
func (s *Stream) read() error {
	if s.socket.Reader.Buffered() == 0 {
		if err := s.socket.Flush(); err != nil {
			return err
		}
	}
	frame, err := s.frames.ReadFrame()
	if err != nil {
		return err
	}
	switch f := frame.(type) {
	case *http2.DataFrame:
		return s.takeAnswers(f)
	case *http2.MetaHeadersFrame:
		if s.ended = f.StreamEnded(); s.ended {
			return s.checkEnd(f.Fields)
		}
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			s.connRoom += int(f.Increment)
		} else {
			s.streamRoom += int(f.Increment)
		}
	case *http2.SettingsFrame:
		if room, ok := f.Value(http2.SettingInitialWindowSize); ok {
			s.streamRoom, s.initialRoom = s.streamRoom+int(room)-s.initialRoom, int(room)
		}
		if !f.IsAck() {
			return s.frames.WriteSettingsAck()
		}
	case *http2.PingFrame:
		return s.frames.WritePing(true, f.Data)
	case *http2.RSTStreamFrame, *http2.GoAwayFrame:
		return fmt.Errorf("the server sent %v", f)
	}
	return nil
}

func (s *Stream) takeAnswers(f *http2.DataFrame) error {
	s.answers = append(s.answers, f.Data()...)
	answer, rest, ok := cutMessage(s.answers)
	for ; ok; answer, rest, ok = cutMessage(rest) {
		if err := checkResponse(answer, s.encoder.batch.Size); err != nil {
			return err
		}
		s.unanswered--
	}
	s.answers = append(s.answers[:0], rest...)
	if s.received += int(f.Length); s.received < receiveWindow/2 {
		return nil
	}
	room := uint32(s.received)
	s.received = 0
	return errors.Join(s.frames.WriteWindowUpdate(0, room), s.frames.WriteWindowUpdate(streamID, room))
}

func (s *Stream) checkEnd(trailers []hpack.HeaderField) error {
	for _, field := range trailers {
		if field.Name == "grpc-status" && field.Value == "0" && s.unanswered == 0 {
			return nil
		}
	}
	return fmt.Errorf("the stream ended with %d requests unanswered, and %v", s.unanswered, trailers)
}
