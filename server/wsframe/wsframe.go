// Package wsframe writes the frames of a WebSocket (RFC 6455), and reads those that carry a stream of bytes.
package wsframe

import (
	"encoding/binary"
	"math"
)

// The first byte of a frame, from section 5.2.
const (
	Final      = 0x80
	Compressed = 0x40 // RSV1, as RFC 7692 uses it
	OpBits     = 0x0f

	Continuation = 0x0
	Text         = 0x1
	Binary       = 0x2
	Close        = 0x8
	Ping         = 0x9
	Pong         = 0xa
)

// MaxHeaderBytes is the most that comes before a payload.
const MaxHeaderBytes = 14

// AppendHeader appends what comes before a payload of the given size.
func AppendHeader(dst []byte, first byte, size int) []byte {
	switch {
	case size < 126:
		return append(dst, first, byte(size))
	case size <= math.MaxUint16:
		return append(dst, first, 126, byte(size>>8), byte(size))
	default:
		return binary.BigEndian.AppendUint64(append(dst, first, 127), uint64(size))
	}
}

// AppendClose appends a close frame.
func AppendClose(dst []byte, status uint16, reason string) []byte {
	dst = AppendHeader(dst, Final|Close, 2+len(reason))
	return append(binary.BigEndian.AppendUint16(dst, status), reason...)
}
