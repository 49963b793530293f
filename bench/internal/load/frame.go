package load

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
)

type opcode byte

const (
	opText   opcode = 0x1
	opBinary opcode = 0x2
	opClose  opcode = 0x8
	opPing   opcode = 0x9
	opPong   opcode = 0xa

	opDeflated = compressedBit | opText
)

// The fields of a frame's first two bytes; see RFC 6455, section 5.2.
const (
	finalBit      = 0x80
	compressedBit = 0x40
	opcodeBits    = 0x0f
	maskedBit     = 0x80
	length16      = 126
	length64      = 127
)

// maxFrameBytes leaves room for a peer that packs all that a subscriber is owed into one frame.
const maxFrameBytes = 1 << 20

// parseFrame parses the server's frame at the start of b. The size is zero if
// b holds only part of it. The payload points into b.
//
// No workload calls for fragments, so they are errors. The opcode includes [compressedBit].
func parseFrame(b []byte) (op opcode, payload []byte, size int, err error) {
	if len(b) < 2 {
		return 0, nil, 0, nil
	}
	op = opcode(b[0] & (compressedBit | opcodeBits))
	if b[0]&^byte(op) != finalBit || op == 0 || b[1]&maskedBit != 0 {
		return 0, nil, 0, fmt.Errorf("frame header % x: want a whole, unmasked frame", b[:2])
	}
	header, length := 2, int(b[1])
	switch {
	case length < length16:
	case length == length16 && len(b) >= 4:
		header, length = 4, int(binary.BigEndian.Uint16(b[2:]))
	case length == length64 && len(b) >= 10:
		if header, length = 10, int(binary.BigEndian.Uint64(b[2:])); length < 0 || length > maxFrameBytes {
			return 0, nil, 0, fmt.Errorf("frame header % x: want at most %d bytes", b[:header], maxFrameBytes)
		}
	default:
		return 0, nil, 0, nil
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
