package socket

import (
	"encoding/binary"
	"math"

	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/session"
)

// The first byte of a frame, from RFC 6455, section 5.2.
const (
	finalBit      = 0x80
	compressedBit = 0x40 // RSV1, as RFC 7692 uses it
	opBits        = 0x0f

	opText   = 0x1
	opBinary = 0x2
	opClose  = 0x8
	opPing   = 0x9
)

// textFrames is the [wire.Framing] of a WebSocket.
type textFrames struct{}

func (textFrames) AppendFrame(dst, head, body, _ []byte) []byte {
	dst = appendHeader(dst, finalBit|opText, len(head)+len(body))
	return append(append(dst, head...), body...)
}

// appendHeader appends what comes before a payload of the given size.
func appendHeader(dst []byte, first byte, size int) []byte {
	switch {
	case size < 126:
		return append(dst, first, byte(size))
	case size <= math.MaxUint16:
		return append(dst, first, 126, byte(size>>8), byte(size))
	default:
		return binary.BigEndian.AppendUint64(append(dst, first, 127), uint64(size))
	}
}

// cutFrame returns the payload of the first of some frames that this package has made, and the other frames.
func cutFrame(frames []byte) (payload, rest []byte) {
	size, rest := int(frames[1]), frames[2:]
	switch size {
	case 126:
		size, rest = int(binary.BigEndian.Uint16(rest)), rest[2:]
	case 127:
		size, rest = int(binary.BigEndian.Uint64(rest)), rest[8:]
	}
	return rest[:size], rest[size:]
}

func appendClose(dst []byte, status uint16, reason string) []byte {
	dst = appendHeader(dst, finalBit|opClose, 2+len(reason))
	return append(binary.BigEndian.AppendUint16(dst, status), reason...)
}

func textFrame(frame any) []byte {
	return textFrames{}.AppendFrame(nil, wire.Marshal(frame), nil, nil)
}

// farewell is an error, and a close frame whose reason is the error's code, which always fits the 123 bytes allowed.
func farewell(ending session.Ending) []byte {
	failure := wire.Fail(ending.Cause, nil, nil)
	return appendClose(textFrame(failure), ending.Status, string(failure.Code))
}

var plainCodec, deflateCodec = newCodec(nil), newCodec(new(packer))

func newCodec(p session.Packer) *session.Codec {
	return &session.Codec{
		Name: "websocket", Encoder: wire.JSON(textFrames{}), Packer: p, WriteBytes: 64 << 10, Farewell: farewell,
		// A ping for the peer's WebSocket library to answer, and one for its application to see, since a browser hides the first kind.
		Heartbeat: append([]byte{finalBit | opPing, 0}, textFrame(wire.Signal{Op: "ping"})...),
	}
}
