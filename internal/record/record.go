// Package record is the binary form that the store and the cluster's stream share:
// uvarints, byte strings after their length, and messages. Both outlive a release, so
// nothing here may change its meaning.
package record

import (
	"encoding/binary"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// AppendUints appends each value as a uvarint.
func AppendUints(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

// AppendField appends a byte string after its length.
func AppendField[T ~string | ~[]byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// Flags packs booleans into a number, the first as its lowest bit.
func Flags(set ...bool) (flags uint64) {
	for bit, on := range set {
		if on {
			flags |= 1 << bit
		}
	}
	return flags
}

// AppendMessage appends all of m but its seq.
func AppendMessage(dst []byte, m *message.Message) []byte {
	flags := Flags(m.Binary, m.Retained, m.Deleted, m.ReplyTo != "", m.ExpiresAt != 0, m.Origin != 0,
		m.DeliverAt != 0, m.Rank == message.HighRank, m.Rank == message.LowRank, m.Lapsed, m.Append, m.From != "", m.Headers != "", m.MQTT != "")
	dst = AppendField(AppendUints(dst, flags, uint64(m.Time)), m.Subject)
	if m.ReplyTo != "" {
		dst = AppendField(dst, m.ReplyTo)
	}
	if m.ExpiresAt != 0 {
		dst = AppendUints(dst, uint64(m.ExpiresAt))
	}
	if m.Origin != 0 {
		dst = AppendUints(dst, m.Origin)
	}
	if m.DeliverAt != 0 {
		dst = AppendUints(dst, uint64(m.DeliverAt))
	}
	if m.From != "" {
		dst = AppendField(dst, m.From)
	}
	if m.Headers != "" {
		dst = AppendField(dst, m.Headers)
	}
	if m.MQTT != "" {
		dst = append(dst, m.MQTT[0])
		if m.MQTT[0]&message.MQTTMore != 0 {
			dst = AppendField(dst, m.MQTT[1:])
		}
	}
	return AppendField(dst, m.Data)
}

// A Reader takes a record apart. One that ends early is damaged, and reads as zeros from there on.
type Reader struct {
	Rest    []byte
	Damaged bool
}

// More reports whether anything is left to read.
func (r *Reader) More() bool {
	return len(r.Rest) > 0 && !r.Damaged
}

// Uint reads a uvarint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.Rest)
	if n <= 0 {
		r.Damaged = true
		return 0
	}
	r.Rest = r.Rest[n:]
	return v
}

// Int reads what was appended as uint64(v).
func (r *Reader) Int() int64 {
	return int64(r.Uint())
}

// Bytes reads n bytes, without copying them.
func (r *Reader) Bytes(n uint64) []byte {
	if n > uint64(len(r.Rest)) {
		r.Damaged = true
		return nil
	}
	b := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return b
}

// Field undoes [AppendField], without copying.
func (r *Reader) Field() []byte {
	return r.Bytes(r.Uint())
}

// Count reads the length of a list, whose elements take at least a byte each.
func (r *Reader) Count() uint64 {
	n := r.Uint()
	if n > uint64(len(r.Rest)) {
		r.Damaged = true
		return 0
	}
	return n
}

// List reads a count, and then that many elements.
func List[T any](r *Reader, element func() T) []T {
	const maxAhead = 10_000 // a damaged count must not cost much memory
	n := r.Count()
	elements := make([]T, 0, min(n, maxAhead))
	for ; n > 0 && !r.Damaged; n-- {
		elements = append(elements, element())
	}
	return elements
}

// Flags undoes [Flags]. A flag beyond those asked for is damage, since ignoring it could change the meaning.
func (r *Reader) Flags(into ...*bool) {
	flags := r.Uint()
	for bit, on := range into {
		*on = flags&(1<<bit) != 0
	}
	r.Damaged = r.Damaged || flags>>len(into) != 0
}

// Rank reads what was appended as [RankCode].
func (r *Reader) Rank() message.Rank {
	code := r.Uint()
	if code > RankCode(message.LowRank) {
		r.Damaged = true
		return message.NormalRank
	}
	return message.Rank(code) + message.HighRank
}

// RankCode returns a rank as a number from zero.
func RankCode(rank message.Rank) uint64 {
	return uint64(rank - message.HighRank)
}

// Subject reads a field that holds a subject.
func (r *Reader) Subject() subject.Subject {
	name := r.Field()
	r.Damaged = r.Damaged || len(name) < len("/a") || name[0] != '/'
	return subject.Subject(name)
}

// AppendPatterns appends a list of them.
func AppendPatterns(dst []byte, patterns subject.Set) []byte {
	dst = AppendUints(dst, uint64(len(patterns)))
	for _, p := range patterns {
		dst = AppendField(dst, p)
	}
	return dst
}

// Patterns undoes [AppendPatterns].
func (r *Reader) Patterns() subject.Set {
	return List(r, func() subject.Pattern { return subject.Pattern(r.Subject()) })
}

// Message undoes [AppendMessage]. Its data is not copied.
func (r *Reader) Message(seq uint64) message.Message {
	m := message.Message{Seq: seq}
	var hasReplyTo, expires, bridged, delayed, high, low, hasFrom, hasHeaders, hasMQTT bool
	r.Flags(&m.Binary, &m.Retained, &m.Deleted, &hasReplyTo, &expires, &bridged, &delayed, &high, &low, &m.Lapsed, &m.Append, &hasFrom, &hasHeaders, &hasMQTT)
	if high {
		m.Rank = message.HighRank
	} else if low {
		m.Rank = message.LowRank
	}
	m.Time, m.Subject = r.Int(), r.Subject()
	if hasReplyTo {
		m.ReplyTo = r.Subject()
	}
	if expires {
		m.ExpiresAt = r.Int()
	}
	if bridged {
		m.Origin = r.Uint()
	}
	if delayed {
		m.DeliverAt = r.Int()
	}
	if hasFrom {
		m.From = string(r.Field())
	}
	if hasHeaders {
		m.Headers = message.Headers(r.Field())
	}
	if hasMQTT {
		m.MQTT = r.mqtt()
	}
	m.Data = r.Field()
	return m
}

// MessageSubject returns the subject of the message that is next, or nil if it is damaged. It reads and copies nothing.
func (r *Reader) MessageSubject() []byte {
	ahead := *r
	ahead.Uint() // the flags
	ahead.Uint() // the time
	name := ahead.Field()
	if ahead.Damaged || len(name) < len("/a") || name[0] != '/' {
		return nil
	}
	return name
}

func (r *Reader) mqtt() message.MQTT {
	flags := r.Bytes(1)
	if r.Damaged || flags[0]&message.MQTTMore == 0 {
		return message.MQTT(flags)
	}
	return message.MQTT(string(flags) + string(r.Field()))
}
