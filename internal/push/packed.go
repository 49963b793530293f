package push

import (
	"bytes"
	"encoding/binary"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A message that is kept for long is packed into bytes, without its subject and its cursor. Its first fields, which an
// Encoded has both as values and as JSON, are packed as values only, and their JSON is made again for each frame.

// The flags of a packed message. The byte for MQTT follows them.
const (
	packedBinary = 1 << iota
	packedEnveloped
	packedSigned
	packedMQTTShift = iota
)

// Pack returns prefix followed by the packed form of e, which is no deletion, stub or text that has grown.
func (e *Encoded) Pack(prefix []byte) []byte {
	start := e.restAt()
	flags := record.Flags(e.binary, e.enveloped, e.signed) | uint64(e.mqtt)<<packedMQTTShift
	hidden := e.json[len(e.json):cap(e.json)]

	var scratch [6 * binary.MaxVarintLen64]byte
	head := record.AppendUints(scratch[:0], flags, e.Seq, uint64(e.Time), uint64(e.ExpiresAt), uint64(int(e.data)-start), uint64(len(hidden)))
	rest := e.json[start:cap(e.json)]
	packed := make([]byte, 0, len(prefix)+len(head)+len(rest))
	return append(append(append(packed, prefix...), head...), rest...)
}

// Unpack makes e the message that [Encoded.Pack] has packed, and shares its memory.
func (e *Encoded) Unpack(name subject.Subject, packed []byte) {
	r := record.Reader{Rest: packed}
	flags := r.Uint()
	e.Subject, e.Seq, e.Time, e.ExpiresAt, e.data = name, r.Uint(), r.Int(), r.Int(), uint16(r.Uint())
	e.binary, e.enveloped, e.signed = flags&packedBinary != 0, flags&packedEnveloped != 0, flags&packedSigned != 0
	e.mqtt, e.Deleted, e.fields, e.text = byte(flags>>packedMQTTShift), false, 0, nil
	hidden := int(r.Uint())
	e.json = r.Rest[: len(r.Rest)-hidden : len(r.Rest)]
}

// Unpacked reports whether e is from [Encoded.Unpack]. Its json then lacks the first fields.
func (e *Encoded) Unpacked() bool {
	return len(e.json) > 0 && e.json[0] == ','
}

// restAt returns where in json the first fields end.
func (e *Encoded) restAt() int {
	if e.Unpacked() {
		return 0
	}
	at := bytes.Index(e.json, []byte(timeField)) + len(timeField) // a quote in the subject is escaped
	return at + bytes.IndexByte(e.json[at:], ',')
}

// Same reports whether e and other are one message, of which either may have been packed. Neither may be a stub.
func (e *Encoded) Same(other *Encoded) bool {
	return e == other || e.Seq == other.Seq && e.Time == other.Time && e.Subject == other.Subject && e.text == other.text &&
		bytes.Equal(e.json[e.restAt():], other.json[other.restAt():])
}
