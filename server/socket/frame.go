package socket

import (
	"encoding/binary"

	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/wsframe"
)

// textFrames is the [wire.Framing] of a WebSocket.
type textFrames struct{}

func (textFrames) AppendFrame(dst, head, body, _ []byte) []byte {
	dst = wsframe.AppendHeader(dst, wsframe.Final|wsframe.Text, len(head)+len(body))
	return append(append(dst, head...), body...)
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

func textFrame(frame any) []byte {
	return textFrames{}.AppendFrame(nil, wire.Marshal(frame), nil, nil)
}

// farewell is an error, and a close frame whose reason is the error's code, which always fits the 123 bytes allowed.
func farewell(_ session.Transport, ending session.Ending) []byte {
	failure := wire.Fail(ending.Cause, nil, nil)
	return wsframe.AppendClose(textFrame(failure), ending.Status, string(failure.Code))
}

var plainCodec, deflateCodec = newCodec(nil), newCodec(new(packer))

func newCodec(p session.Packer) *session.Codec {
	return &session.Codec{
		Name: "websocket", Encoder: wire.JSON(textFrames{}), Packer: p, WriteBytes: netio.WriteBytes, Farewell: farewell,
		// A ping for the peer's WebSocket library to answer, and one for its application to see, since a browser hides the first kind.
		Heartbeat: append([]byte{wsframe.Final | wsframe.Ping, 0}, textFrame(wire.Signal{Op: "ping"})...),
	}
}
