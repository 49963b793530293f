package packet

import "encoding/binary"

// MaxString is the most bytes that a string or a binary field holds.
const MaxString = 1<<16 - 1

// AppendString appends a string or a binary field, with its length.
func AppendString[T string | []byte](dst []byte, s T) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(s))), s...)
}

// BeginLength leaves room for the length of what is appended next, which EndLength fills in.
func BeginLength(dst []byte) (_ []byte, start int) {
	return append(dst, 0), len(dst) + 1
}

// EndLength writes the length of dst[start:] before it, and moves it if that takes more than a byte.
func EndLength(dst []byte, start int) []byte {
	length := len(dst) - start
	if length < 0x80 {
		dst[start-1] = byte(length)
		return dst
	}
	var room [binary.MaxVarintLen64]byte
	digits := binary.AppendUvarint(room[:0], uint64(length))
	dst = append(dst, digits[1:]...)
	copy(dst[start-1+len(digits):], dst[start:start+length])
	copy(dst[start-1:], digits)
	return dst
}

// flag returns bits if set, and otherwise 0.
func flag(set bool, bits byte) byte {
	if set {
		return bits
	}
	return 0
}
