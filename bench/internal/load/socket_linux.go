package load

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// Sockets borrow a buffer only while they have bytes to read, so that a
// thousand of them work in the same few cache-warm pages.
type readBuffer [4 * maxFrameBytes]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// A socket is the client's end of a WebSocket.
type socket struct {
	conn    *net.TCPConn
	partial []byte // reader only: bytes read but not yet parsed
	replies []byte // reader only: frames to write once those read are handled
}

func dialSocket(ctx context.Context, addr string) (*socket, error) {
	return dialSocketWith(ctx, new(net.Dialer), addr)
}

func dialSocketWith(ctx context.Context, dialer *net.Dialer, addr string) (*socket, error) {
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	s := &socket{conn: conn.(*net.TCPConn)}
	defer context.AfterFunc(ctx, s.close)()
	if err := s.upgrade(addr); err != nil {
		s.close()
		return nil, fmt.Errorf("upgrade: %w", err)
	}
	return s, nil
}

func (s *socket) upgrade(addr string) error {
	var key [16]byte
	rand.Read(key[:])
	if _, err := fmt.Fprintf(s.conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n",
		socketPath, addr, base64.StdEncoding.EncodeToString(key[:])); err != nil {
		return err
	}
	r := bufio.NewReader(s.conn)
	resp, err := http.ReadResponse(r, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		return refusal(resp)
	}
	s.partial = make([]byte, r.Buffered())
	_, err = r.Read(s.partial)
	return err
}

func (s *socket) write(op opcode, payload []byte) error {
	_, err := s.conn.Write(clientFrame(op, payload))
	return err
}

// reply is for a textHandler: the replies to one read share one write.
func (s *socket) reply(text []byte) {
	s.replies = appendClientFrame(s.replies, opText, text)
}

// A textHandler is given a text frame, valid only during the call, and the
// time at which its last byte was read.
type textHandler func(text []byte, at time.Time) error

// read handles text frames and answers pings until there is an error.
func (s *socket) read(handle textHandler) error {
	raw, err := s.conn.SyscallConn()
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

// drain handles all that can be read from fd without waiting.
func (s *socket) drain(fd int, handle textHandler) error {
	buf := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buf)
	for {
		n, err := syscall.Read(fd, buf[len(s.partial):])
		switch {
		case errors.Is(err, syscall.EAGAIN):
			return nil
		case err != nil:
			return fmt.Errorf("read: %w", err)
		case n == 0:
			return errors.New("the server dropped the connection")
		}
		n += copy(buf[:], s.partial)
		rest, err := s.dispatch(buf[:n], time.Now(), handle)
		if err != nil {
			return err
		}
		s.partial = append(s.partial[:0], rest...)
		if len(s.replies) > 0 {
			if _, err := s.conn.Write(s.replies); err != nil {
				return err
			}
			s.replies = s.replies[:0]
		}
	}
}

// dispatch handles the whole frames in b and returns what is left.
func (s *socket) dispatch(b []byte, at time.Time, handle textHandler) ([]byte, error) {
	for {
		op, payload, size, err := parseFrame(b)
		if err != nil || size == 0 {
			return b, err
		}
		switch op {
		case opText:
			err = handle(payload, at)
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
	_ = s.conn.SetLinger(0) // Fails only if already closed.
	_ = s.conn.Close()
}
