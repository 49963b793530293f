package load

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
)

type opcode byte

const (
	opText  opcode = 0x1
	opClose opcode = 0x8
	opPing  opcode = 0x9
	opPong  opcode = 0xa
)

// The fields of a frame's first two bytes; see RFC 6455, section 5.2.
const (
	finalBit   = 0x80
	opcodeBits = 0x0f
	maskedBit  = 0x80
	length16   = 126
	length64   = 127
)

// maxFrameBytes is the size of the largest frame with a 16-bit length.
const maxFrameBytes = 4 + 1<<16 - 1

// parseFrame parses the server's frame at the start of b. The size is zero if
// b holds only part of it. The payload points into b.
//
// No workload calls for fragments, extensions or 64 KiB, so they are errors.
func parseFrame(b []byte) (op opcode, payload []byte, size int, err error) {
	if len(b) < 2 {
		return 0, nil, 0, nil
	}
	op = opcode(b[0] & opcodeBits)
	if b[0]&^opcodeBits != finalBit || op == 0 || b[1] >= length64 {
		return 0, nil, 0, fmt.Errorf("frame header % x: want a whole, unmasked, uncompressed frame under 64 KiB", b[:2])
	}
	header, length := 2, int(b[1])
	if length == length16 {
		if len(b) < 4 {
			return 0, nil, 0, nil
		}
		header, length = 4, int(binary.BigEndian.Uint16(b[2:]))
	}
	if size = header + length; len(b) < size {
		return 0, nil, 0, nil
	}
	return op, b[header:size], size, nil
}

// clientFrame returns the masked frame for a payload of less than 64 KiB.
func clientFrame(op opcode, payload []byte) []byte {
	return appendClientFrame(nil, op, payload)
}

func appendClientFrame(frame []byte, op opcode, payload []byte) []byte {
	frame = append(frame, finalBit|byte(op))
	if len(payload) < length16 {
		frame = append(frame, maskedBit|byte(len(payload)))
	} else {
		frame = binary.BigEndian.AppendUint16(append(frame, maskedBit|length16), uint16(len(payload)))
	}
	var mask [4]byte
	rand.Read(mask[:])
	frame = append(frame, mask[:]...)
	for i, c := range payload {
		frame = append(frame, c^mask[i%len(mask)])
	}
	return frame
}
