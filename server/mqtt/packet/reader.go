package packet

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

// A reader takes fields from the body of a packet. After its first failure it yields zeros.
type reader struct {
	version    Version
	first      byte
	fromServer bool
	rest       []byte
	err        *Error
}

func (r *reader) fail(reason Reason, problem string) {
	r.rest = nil
	if r.err != nil {
		return
	}
	t := TypeOf(r.first)
	r.err = &Error{Reason: reason, Text: t.String() + ": " + problem}
	if t == CONNECT && (r.version == V5 || reason == UnsupportedProtocolVersion || reason == ClientIdentifierNotValid) {
		r.err.Version = r.version
	}
}

// finish returns the first failure. Bytes that are left over are one.
func (r *reader) finish() error {
	if len(r.rest) > 0 {
		r.fail(MalformedPacket, "there are bytes after its last field")
	}
	if r.err != nil {
		return r.err
	}
	return nil
}

const cutShort = "it ends in the middle of a field"

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(MalformedPacket, cutShort)
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint16() uint16 {
	if b := r.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (r *reader) uint32() uint32 {
	if b := r.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

const badVarint = "takes more than four bytes, or more than it needs"

// varint reads a Variable Byte Integer. Its size is 0 if b is too short, and -1 if it is malformed.
func varint(b []byte) (value uint32, size int) {
	const longest = 4
	for i, digit := range b {
		value |= uint32(digit&0x7f) << (7 * i)
		switch {
		case digit == 0 && i > 0, digit >= 0x80 && i == longest-1:
			return 0, -1
		case digit < 0x80:
			return value, i + 1
		}
	}
	return 0, 0
}

func (r *reader) varint() uint32 {
	value, size := varint(r.rest)
	switch {
	case size < 0:
		r.fail(MalformedPacket, "a number "+badVarint)
	case size == 0:
		r.fail(MalformedPacket, cutShort)
	default:
		r.rest = r.rest[size:]
	}
	return value
}

func (r *reader) binary() []byte { return r.take(int(r.uint16())) }

func (r *reader) string() string {
	b := r.binary()
	if !utf8.Valid(b) || bytes.IndexByte(b, 0) >= 0 {
		r.fail(MalformedPacket, "a string is not UTF-8, or has a null character")
		return ""
	}
	return string(b)
}

func (r *reader) id() uint16 {
	id := r.uint16()
	if id == 0 {
		r.fail(ProtocolError, "its packet identifier is 0")
	}
	return id
}

func (r *reader) reason() Reason {
	reason := Reason(r.byte())
	if !reason.ValidIn(TypeOf(r.first)) {
		r.fail(ProtocolError, "it has no such reason code")
	}
	return reason
}

// checkTopic fails unless name, which is described as what, can be published to.
func (r *reader) checkTopic(name, what string, ifWild Reason) {
	switch {
	case name == "":
		r.fail(ProtocolError, what+" is empty")
	case strings.IndexByte(name, '+') >= 0 || strings.IndexByte(name, '#') >= 0:
		r.fail(ifWild, what+" has a wildcard")
	}
}
