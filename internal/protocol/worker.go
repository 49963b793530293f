package protocol

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/record"
)

// Consume is what a worker asks for.
type Consume struct {
	Consumer    string
	MaxInFlight int // for this worker; zero leaves only the consumer's own limit
}

var consumeFields = setters[Consume]{
	"consumer":      func(c *Consume, f field) error { return f.text(&c.Consumer) },
	"max_in_flight": func(c *Consume, f field) error { return f.count(&c.MaxInFlight, 1) },
}

// A Receipt names one delivery of a message to a consumer. Workers see it as an opaque string.
type Receipt struct {
	Consumer uint64
	Epoch    uint64 // one that the message belongs to, so that a restored store knows a stranger
	Seq      uint64
	Number   uint64 // counts the consumer's deliveries
}

func (r Receipt) appendTo(dst []byte) []byte {
	var scratch [40]byte
	return base64.RawURLEncoding.AppendEncode(dst, record.AppendUints(scratch[:0], r.Consumer, r.Epoch, r.Seq, r.Number))
}

func (f field) receipt(into *Receipt) error {
	var text string
	if f.text(&text) == nil {
		binary, err := base64.RawURLEncoding.DecodeString(text)
		r := record.Reader{Rest: binary, Damaged: err != nil}
		*into = Receipt{Consumer: r.Uint(), Epoch: r.Uint(), Seq: r.Uint(), Number: r.Uint()}
		if !r.Damaged && !r.More() {
			return nil
		}
	}
	return f.invalid(`the "receipt" of a consumed message`)
}

// A Delivery is a message on its way to a worker.
type Delivery struct {
	Encoded
	Attempt uint64
	Receipt Receipt
	Origin  uint64 // see [message.Message]
}

// MessageID is the same on every attempt, and belongs to no other message of any history.
func (d *Delivery) MessageID() string {
	return MessageID(d.Receipt.Epoch, d.Seq)
}

// MessageID returns the id of the message that has the given seq in the given epoch.
func MessageID(epoch, seq uint64) string {
	return Cursor{Epoch: epoch, Seq: seq}.String()
}

// Delivery adds a message frame of the type consumed.
func (b *Buffer) Delivery(id int64, d *Delivery) {
	head := strconv.AppendUint(append(b.messageHead(id, Consumed), `"attempt":`...), d.Attempt, 10)
	head = d.Receipt.appendTo(append(head, `,"receipt":"`...))
	head = append(append(append(head, `","message_id":"`...), d.MessageID()...), `",`...)
	b.head = head[:len(b.head)] // keeps the room that it has grown
	b.Bytes = b.Framing.AppendFrame(b.Bytes, head, d.json[d.fields:], nil)
}

// A Verdict is what a worker says of a delivery. The numbers travel in a cluster's stream.
type Verdict uint8

// The verdicts.
const (
	Ack Verdict = 1 + iota
	Nack
	Reject
	Extend
	Return // it was never tried, so the attempt does not count; only the server says this
)

// An Answer is a worker's verdict on one delivery.
type Answer struct {
	Verdict Verdict
	Receipt Receipt
	Error   string // why it failed; see [ShortError]
	DelayMS int64  // the least time until the next attempt
}

// ShortError cuts a worker's account of a failure to the length that is stored.
func ShortError(text string) string {
	const mostBytes = 512
	return strings.ToValidUTF8(strings.Clone(text[:min(len(text), mostBytes)]), "")
}

var (
	receiptField = setters[Request]{"receipt": func(r *Request, f field) error { return f.receipt(&r.Answer.Receipt) }}
	ackFields    = receiptField.with(setters[Request]{"publish": func(r *Request, f field) error {
		if f.value[0] == '[' && len(bytes.Trim(f.value[1:], whitespace)) == len("]") {
			return nil
		}
		return r.setBatch(f)
	}})
	rejectFields = receiptField.with(setters[Request]{"error": func(r *Request, f field) error {
		if f.value[0] != '"' {
			return f.invalid("a string")
		}
		text, _ := unquote(f.value) // a text cut through a surrogate pair must not cost the verdict
		r.Answer.Error = ShortError(text)
		return nil
	}})
	nackFields = rejectFields.with(setters[Request]{"delay_ms": func(r *Request, f field) (err error) {
		r.Answer.DelayMS, err = f.integer(0, MaxWaitMS)
		return err
	}})
)

// setAnswer needs no id: the receipt says all, and stays good on a later connection.
func (r *Request) setAnswer(verdict Verdict, known setters[Request], fields []field) error {
	r.Answer.Verdict, r.ID = verdict, nil
	err := known.apply(r, fields)
	if r.Answer.Receipt == (Receipt{}) {
		return cmp.Or(err, Errorf(BadRequest, `%s needs a "receipt"; give that of the consumed message`, r.Op))
	}
	return err
}

// OK confirms a verdict. Duplicate says that it changed nothing.
type OK struct {
	Op        string   `json:"op"`
	Ref       int64    `json:"ref"`
	Duplicate bool     `json:"duplicate"`
	Results   []Result `json:"results,omitzero"`
}
