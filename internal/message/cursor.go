package message

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
)

// A Cursor is where a subscriber stands. Clients see it as an opaque string.
// The zero Cursor belongs to no epoch.
type Cursor struct {
	Epoch uint64
	Seq   uint64

	// Trims is set by a read that starts in the past without having been there:
	// the last N, or all since a time. It is the store's count of subject trims when
	// that read began. What those trims removed was never owed, so it is no gap.
	Trims uint64
}

// ParseCursor reads a cursor. Malformed text gives the zero Cursor, which is treated
// like any other that the server does not know.
func ParseCursor(text string) Cursor {
	var fields [3]uint64
	for i, field := range strings.SplitN(text, "-", len(fields)) {
		base := 10
		if i == 0 {
			base = 16
		}
		fields[i], _ = strconv.ParseUint(field, base, 64) // a failure shows in the comparison below
	}
	c := Cursor{Epoch: fields[0], Seq: fields[1], Trims: fields[2]}
	if c.String() != text {
		return Cursor{}
	}
	return c
}

// At returns c moved to seq.
func (c Cursor) At(seq uint64) Cursor {
	c.Seq = seq
	return c
}

func (c Cursor) String() string {
	return string(c.Append(nil))
}

// AppendText implements [encoding.TextAppender].
func (c Cursor) AppendText(dst []byte) ([]byte, error) {
	return c.Append(dst), nil
}

// Append appends the text of c.
func (c Cursor) Append(dst []byte) []byte {
	var epoch [8]byte
	binary.BigEndian.PutUint64(epoch[:], c.Epoch)
	dst = hex.AppendEncode(dst, epoch[:])
	dst = strconv.AppendUint(append(dst, '-'), c.Seq, 10)
	if c.Trims != 0 {
		dst = strconv.AppendUint(append(dst, '-'), c.Trims, 10)
	}
	return dst
}

// ID returns the id of the message that has the given seq in the given epoch.
func ID(epoch, seq uint64) string {
	return string(AppendID(nil, epoch, seq))
}

// AppendID appends the text of [ID].
func AppendID(dst []byte, epoch, seq uint64) []byte {
	return Cursor{Epoch: epoch, Seq: seq}.Append(dst)
}
