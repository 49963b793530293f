package wsframe

import (
	"encoding/binary"
	"math"
)

// The statuses with which a [Stream] ends.
const (
	NormalClosure   = 1000
	ProtocolError   = 1002
	UnsupportedData = 1003
)

// A Stream reads a client's binary frames as one stream of bytes, wherever they begin and end.
//
// coder/websocket waits for the rest of a frame. A Stream takes the bytes as they
// come and keeps no buffer, so that its reader can park at any of them.
type Stream struct {
	header     [MaxHeaderBytes]byte
	have       uint8 // of the header
	fragmented bool  // a message has begun, and its final frame has not
	mask       [4]byte
	done, size uint64 // of the payload; equal while a header is read
	control    []byte // the answer to the ping that is being read
	pong       []byte
}

// Unframe replaces the next bytes from a client with the data that they carry. If the client
// has closed or broken the stream, it also returns the status to close with, and must not be called again.
func (s *Stream) Unframe(arrived []byte) (data []byte, status uint16) {
	data = arrived[:0]
	for len(arrived) > 0 {
		if s.done == s.size {
			s.header[s.have], arrived = arrived[0], arrived[1:]
			s.have++
			if status = s.readHeader(); status != 0 {
				return data, status
			}
			continue
		}
		part := arrived[:min(uint64(len(arrived)), s.size-s.done)]
		for i := range part {
			part[i] ^= s.mask[(s.done+uint64(i))%4]
		}
		s.done, arrived = s.done+uint64(len(part)), arrived[len(part):]
		switch s.header[0] & OpBits {
		case Binary, Continuation:
			data = append(data, part...)
		case Ping:
			s.control = append(s.control, part...)
			s.endPing()
		}
	}
	return data, 0
}

// TakePong returns the frame that answers the latest ping, or nil if there has been none since the last call.
func (s *Stream) TakePong() (frame []byte) {
	frame, s.pong = s.pong, nil
	return frame
}

// readHeader begins a frame, if its header is whole.
func (s *Stream) readHeader() (status uint16) {
	const maskedBit = 0x80
	if s.have < 2 {
		return 0
	}
	if s.header[1]&maskedBit == 0 {
		return ProtocolError
	}
	size, maskAt := uint64(s.header[1]&^maskedBit), 2
	switch size {
	case 126:
		size, maskAt = uint64(binary.BigEndian.Uint16(s.header[2:])), 4
	case 127:
		size, maskAt = binary.BigEndian.Uint64(s.header[2:]), 10
	}
	if int(s.have) < maskAt+len(s.mask) {
		return 0
	}
	s.have, s.done, s.size, s.mask = 0, 0, size, [4]byte(s.header[maskAt:])
	return s.begin(s.header[0]&^Final, s.header[0]&Final != 0)
}

// begin judges a frame by its operation, which here includes the reserved bits.
func (s *Stream) begin(op byte, final bool) (status uint16) {
	const maxControlBytes = 125
	switch {
	case s.size > math.MaxInt64:
		return ProtocolError
	case op == Text:
		return UnsupportedData
	case op == Binary && !s.fragmented, op == Continuation && s.fragmented:
		s.fragmented = !final
	case !final || s.size > maxControlBytes:
		return ProtocolError
	case op == Close:
		return NormalClosure
	case op == Ping:
		s.control = AppendHeader(nil, Final|Pong, int(s.size))
		s.endPing()
	case op != Pong:
		return ProtocolError
	}
	return 0
}

func (s *Stream) endPing() {
	if s.done == s.size {
		s.pong, s.control = s.control, nil
	}
}
