package load

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Sockets borrow a buffer only while they have bytes to read, so that a
// thousand of them work in the same few cache-warm pages.
type readBuffer [2 * maxFrameBytes]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// A socket is the client's end of a WebSocket or, if it is bare, of a TCP connection.
type socket struct {
	conn    net.Conn
	tcp     *net.TCPConn // conn itself, unless that is TLS
	bare    bool
	partial []byte // reader only: bytes read but not yet parsed
	replies []byte // reader only: frames to write once those read are handled
}

func dialSocket(ctx context.Context, server Server, dialer *net.Dialer) (*socket, error) {
	conn, tcp, err := server.dial(ctx, dialer)
	if err != nil {
		return nil, err
	}
	s := &socket{conn: conn, tcp: tcp, bare: server.Dialect.socketPath() == ""}
	if s.bare {
		return s, nil
	}
	defer context.AfterFunc(ctx, s.close)()
	if err := s.upgrade(server); err != nil {
		s.close()
		return nil, fmt.Errorf("upgrade: %w", err)
	}
	return s, nil
}

func (s *socket) upgrade(server Server) error {
	var offer string
	if server.Deflate {
		offer = "Sec-WebSocket-Extensions: permessage-deflate\r\n"
	}
	var key [16]byte
	rand.Read(key[:])
	if _, err := fmt.Fprintf(s.conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n%s\r\n",
		server.Dialect.socketPath(), server.Addr, base64.StdEncoding.EncodeToString(key[:]), offer); err != nil {
		return err
	}
	return s.readUpgrade()
}

// readUpgrade parses only a refusal, since a storm of clients would otherwise be limited by that.
func (s *socket) readUpgrade() error {
	var arrived []byte
	for {
		arrived = slices.Grow(arrived, 256)
		n, err := s.conn.Read(arrived[len(arrived):cap(arrived)])
		if err != nil {
			return err
		}
		arrived = arrived[:len(arrived)+n]
		head, rest, whole := bytes.Cut(arrived, []byte("\r\n\r\n"))
		if !whole {
			continue
		}
		if bytes.HasPrefix(head, []byte("HTTP/1.1 101 ")) {
			s.partial = rest
			return nil
		}
		resp, err := http.ReadResponse(bufio.NewReader(io.MultiReader(bytes.NewReader(arrived), s.conn)), nil)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return refusal(resp)
	}
}

func (s *socket) write(op opcode, payload []byte) error {
	return s.send(clientFrame(op, payload))
}

func (s *socket) send(frames []byte) error {
	_, err := s.conn.Write(frames)
	return err
}

// reply is for a handler: the replies to one read share one write.
func (s *socket) reply(op opcode, payload []byte) {
	if s.bare {
		s.replies = append(s.replies, payload...)
	} else {
		s.replies = appendClientFrame(s.replies, op, payload)
	}
}

// A handler is given a data frame, valid only during the call, and the
// time at which its last byte was read.
type handler func(payload []byte, at time.Time) error

// read handles data frames and answers pings until there is an error.
func (s *socket) read(handle handler) error {
	raw, err := s.tcp.SyscallConn()
	if secure, ok := s.conn.(*tls.Conn); ok && err == nil {
		err = s.decrypt(secure, nil, handle) // what it read together with the upgrade's answer
	}
	if err != nil {
		return err
	}
	var failure error
	err = raw.Read(func(fd uintptr) (done bool) {
		failure = s.drain(int(fd), handle)
		return failure != nil
	})
	return errors.Join(failure, err)
}

// decrypt handles the frames in some bytes of TLS, and in those that it has left from before.
func (s *socket) decrypt(secure *tls.Conn, records []byte, handle handler) error {
	buf := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buf)
	secure.NetConn().(*fedConn).feed(records)
	for {
		n, err := secure.Read(buf[len(s.partial):])
		if n > 0 {
			err = cmp.Or(s.take(buf[:], n, handle), err)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// drain handles all that can be read from fd without waiting.
func (s *socket) drain(fd int, handle handler) error {
	buf := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buf)
	for {
		room := buf[len(s.partial):]
		n, err := syscall.Read(fd, room)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			return nil
		case err != nil:
			return fmt.Errorf("read: %w", err)
		case n == 0:
			return errors.New("the server dropped the connection")
		}
		if secure, ok := s.conn.(*tls.Conn); ok {
			err = s.decrypt(secure, room[:n], handle)
		} else {
			err = s.take(buf[:], n, handle)
		}
		if err != nil || n < len(room) {
			return err
		}
	}
}

// take handles n new bytes, which were read into buf after a gap for the partial frame.
func (s *socket) take(buf []byte, n int, handle handler) error {
	n += copy(buf, s.partial)
	rest, err := s.dispatch(buf[:n], time.Now(), handle)
	s.partial = append(s.partial[:0], rest...)
	if err == nil && len(s.replies) > 0 {
		err = s.send(s.replies)
		s.replies = s.replies[:0]
	}
	return err
}

// dispatch handles the whole frames in b and returns what is left.
func (s *socket) dispatch(b []byte, at time.Time, handle handler) ([]byte, error) {
	if s.bare {
		return nil, handle(b, at)
	}
	for {
		op, payload, size, err := parseFrame(b)
		if err != nil || size == 0 {
			return b, err
		}
		switch op {
		case opText, opBinary:
			err = handle(payload, at)
		case opDeflated:
			err = handleLines(payload, at, handle)
		case opPing:
			err = s.write(opPong, payload)
		case opClose:
			err = fmt.Errorf("the server closed the connection: %q", payload)
		default:
			err = fmt.Errorf("unexpected frame with opcode %d", op)
		}
		if err != nil {
			return nil, err
		}
		b = b[size:]
	}
}

// close resets the connection: after an orderly close, the ports of a few runs
// would wait in TIME_WAIT and leave none for the next.
func (s *socket) close() {
	_ = s.tcp.SetLinger(0) // Fails only if already closed.
	_ = s.tcp.Close()
}
