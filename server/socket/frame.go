package socket

import (
	"encoding/binary"
	"math"

	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/session"
)

// The first byte of a frame, from RFC 6455, section 5.2.
const (
	finalBit = 0x80
	opText   = 0x1
	opClose  = 0x8
	opPing   = 0x9
)

// textFrames is the [wire.Framing] of a WebSocket.
type textFrames struct{}

func (textFrames) AppendFrame(dst, head, body, _ []byte) []byte {
	size := len(head) + len(body)
	switch {
	case size < 126:
		dst = append(dst, finalBit|opText, byte(size))
	case size <= math.MaxUint16:
		dst = append(dst, finalBit|opText, 126, byte(size>>8), byte(size))
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, finalBit|opText, 127), uint64(size))
	}
	return append(append(dst, head...), body...)
}

func textFrame(frame any) []byte {
	return textFrames{}.AppendFrame(nil, wire.Marshal(frame), nil, nil)
}

// farewell is an error, and a close frame whose reason is the error's code, which always fits the 123 bytes allowed.
func farewell(ending session.Ending) []byte {
	failure := wire.Fail(ending.Cause, nil, nil)
	frames := append(textFrame(failure), finalBit|opClose, byte(2+len(failure.Code)))
	return append(binary.BigEndian.AppendUint16(frames, ending.Status), failure.Code...)
}

var codec = session.Codec{
	Name: "websocket", Encoder: wire.JSON(textFrames{}), WriteBytes: 64 << 10, Farewell: farewell,
	// A ping for the peer's WebSocket library to answer, and one for its application to see, since a browser hides the first kind.
	Heartbeat: append([]byte{finalBit | opPing, 0}, textFrame(wire.Signal{Op: "ping"})...),
}
