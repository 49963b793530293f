package push

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Encoded is a message as a node keeps it for its readers. It is held as JSON, which is made
// once and which most of them only copy.
type Encoded struct {
	Subject   subject.Subject
	Seq       uint64
	Time      int64
	ExpiresAt int64
	Deleted   bool

	binary    bool
	data      uint16        // where the field with its data starts in json
	fields    uint8         // where the message's own fields start in json
	mqtt      byte          // the flags of its [message.MQTT], whose rest is the spare capacity of json
	enveloped bool          // it has an [Envelope]
	signed    bool          // that has a From
	json      []byte        // the end of a frame: "cursor":"…","subject":…}; see also [Encoded.Unpack]
	text      *message.Text // the data, if it came in pieces; json then lacks it
}

const (
	cursorField     = `"cursor":"`
	timeField       = `,"time":`
	replyToField    = `,"reply_to":`
	fromField       = `,"from":`
	headersField    = `,"headers":`
	appendField     = `,"append":true`
	unretainedField = `,"retained":false`
)

// Encode returns the wire form of m. A guaranteed message carries the cursor
// in, moved to its own seq, unless in is the zero Cursor.
func Encode(m *message.Message, in message.Cursor) (e Encoded) {
	e.encode(m, in, nil)
	return e
}

// A Scratch encodes one message after another in the same memory, for a caller that keeps none of them.
type Scratch struct {
	encoded Encoded
	memory  []byte
}

// Encode is [Encode], but its result is valid only until the next call.
func (s *Scratch) Encode(m *message.Message, in message.Cursor) *Encoded {
	s.memory = s.encoded.encode(m, in, s.memory)
	return &s.encoded
}

// encode makes e the wire form of m. It returns the memory that it has used, which is that given if there was room.
func (e *Encoded) encode(m *message.Message, in message.Cursor, memory []byte) []byte {
	*e = Encoded{Subject: m.Subject, Seq: m.Seq, Time: m.Time, ExpiresAt: m.ExpiresAt, Deleted: m.Deleted}

	var scratch [256]byte
	b := scratch[:0]
	if m.Seq != 0 && in.Epoch != 0 {
		b = append(in.At(m.Seq).Append(append(b, cursorField...)), `",`...)
		e.fields = uint8(len(b))
	}
	b = e.appendFirstFields(b)
	if m.ReplyTo != "" {
		b = m.ReplyTo.AppendQuoted(append(b, replyToField...))
	}
	if m.ExpiresAt != 0 {
		b = strconv.AppendInt(append(b, `,"expires_at":`...), m.ExpiresAt, 10)
	}
	if m.From != "" {
		b = appendQuoted(append(b, fromField...), m.From)
	}
	if m.Headers != "" {
		b = append(append(b, headersField...), m.Headers...)
	}
	if m.Append {
		b = append(b, appendField...)
	}
	if !m.Retained {
		b = append(b, unretainedField...)
	}

	e.binary, e.data = m.Binary, uint16(len(b))
	e.signed, e.enveloped = m.From != "", m.From != "" || m.ReplyTo != "" || m.Headers != "" || m.Append
	var whole, hidden []byte
	if m.MQTT != "" {
		e.mqtt, hidden = m.MQTT[0], []byte(m.MQTT[1:])
	}
	switch {
	case m.Deleted:
		whole = concatIn(memory, b, []byte(`,"deleted":true}`), hidden)
	case m.Binary:
		whole = concatIn(memory, b, []byte(`,"data_base64":"`), base64.StdEncoding.AppendEncode(nil, m.Data), []byte(`"}`), hidden)
	default:
		whole = concatIn(memory, b, []byte(`,"data":`), m.Data, []byte(`}`), hidden)
	}
	e.json = whole[: len(whole)-len(hidden) : len(whole)]
	return whole
}

func concatIn(memory []byte, parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	memory = slices.Grow(memory[:0], size)
	for _, part := range parts {
		memory = append(memory, part...)
	}
	return memory
}

// appendFirstFields appends those from the subject through the time.
func (e *Encoded) appendFirstFields(b []byte) []byte {
	b = e.Subject.AppendQuoted(append(b, `"subject":`...))
	b = append(append(append(b, `,"qos":"`...), message.QoSOf(e.Seq)...), '"')
	if e.Seq != 0 {
		b = strconv.AppendUint(append(b, `,"seq":`...), e.Seq, 10)
	}
	return strconv.AppendInt(append(b, timeField...), e.Time, 10)
}

// firstFieldsBytes is about what they take beside the subject.
const firstFieldsBytes = 64

// appendQuoted keeps dst from escaping to the heap, as it would by way of jsontext.
func appendQuoted(dst []byte, text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // what is not UTF-8 is replaced
	return append(dst, quoted...)
}

// EnvelopeBytes bounds what any frame has beside the texts of its message.
const EnvelopeBytes = 384

// FrameSize returns a bound on the size of any frame that carries m. Only the whitespace in an MQTT payload can exceed it.
func FrameSize(m *message.Message) int {
	size := EnvelopeBytes + subject.EscapedSize(string(m.Subject)) + subject.EscapedSize(string(m.ReplyTo)) + len(m.MQTT)
	if m.From != "" || m.Headers != "" || m.Append {
		size += len(fromField+headersField+appendField) + len(appendQuoted(nil, m.From)) + len(m.Headers)
	}
	if m.Binary {
		return size + base64.StdEncoding.EncodedLen(len(m.Data))
	}
	return size + len(m.Data)
}

// Expired reports whether it is too late to send the message.
func (e *Encoded) Expired() bool {
	return e.ExpiresAt != 0 && (e.IsStub() || message.Expired(e.ExpiresAt, clock.Millis())) // most never read the clock
}

// IsStub reports whether e is what [Encoded.Stub] returns.
func (e *Encoded) IsStub() bool {
	return e.json == nil
}

// Stub returns an expired message without its wire form. It stays expired even if the clock goes back.
func (e *Encoded) Stub() Encoded {
	return Encoded{Subject: e.Subject, Seq: e.Seq, Time: e.Time, ExpiresAt: e.ExpiresAt}
}

// Data returns the message's data, which a deletion lacks. JSON is not copied, unless it came in pieces. A stub must not be asked.
func (e *Encoded) Data() (data []byte, binary bool) {
	switch {
	case e.Deleted:
		return nil, false
	case e.binary:
		data, _ = base64.StdEncoding.AppendDecode([]byte{}, e.raw()) // Encode wrote it
		return data, true
	default:
		return e.raw(), false
	}
}

// Document returns the message's data as a query sees it: bytes and a text that has grown have no fields, and are nil.
// A stub must not be asked.
func (e *Encoded) Document() []byte {
	if e.Deleted || e.binary || e.Grown() {
		return nil
	}
	return e.raw()
}

// raw returns the text of the data: JSON, or the base64 of bytes.
func (e *Encoded) raw() []byte {
	if e.Grown() {
		return e.text.Data()
	}
	field := e.json[e.data : len(e.json)-len("}")]
	if e.binary {
		return field[len(`,"data_base64":"`) : len(field)-len(`"`)]
	}
	return field[len(`,"data":`):]
}

// Retained reports whether the message became its subject's snapshot. A stub must not be asked.
func (e *Encoded) Retained() bool {
	return !bytes.HasSuffix(e.json[:e.data], []byte(unretainedField))
}

// Size returns the length of the wire form, with what it keeps for MQTT.
func (e *Encoded) Size() int {
	switch {
	case e.Grown():
		return len(e.json) + len(e.text.Open) + len(`"`)
	case e.Unpacked():
		return firstFieldsBytes + len(e.Subject) + cap(e.json)
	default:
		return cap(e.json)
	}
}

// MarshalJSON returns the message as an object of its own, without a cursor.
func (e *Encoded) MarshalJSON() ([]byte, error) {
	head, body := e.Frame(append(make([]byte, 0, len("{")+e.Size()), '{'), false)
	return append(head, body...), nil
}

// Frame returns, in two parts, header followed by the JSON of the message from its first field through its
// closing brace. It may use the spare capacity of header.
func (e *Encoded) Frame(header []byte, withCursor bool) (head, body []byte) {
	body = slices.Clip(e.json)
	if !withCursor {
		body = body[e.fields:]
	}
	switch {
	case e.Grown():
		return header, slices.Concat(body[:len(body)-len("}")], e.text.Open, []byte(`"}`))
	case e.Unpacked():
		return e.appendFirstFields(header), body
	default:
		return header, body
	}
}

// Cursor returns the text of the message's cursor, or nil if it has none.
func (e *Encoded) Cursor() []byte {
	if e.fields == 0 {
		return nil
	}
	return e.json[len(cursorField) : int(e.fields)-len(`",`)]
}
