package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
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

// receiptBytes is the most that a receipt takes before base64.
const receiptBytes = 40

// AppendReceipt appends the text by which workers know a receipt.
func AppendReceipt(dst []byte, r consume.Receipt) []byte {
	var scratch [receiptBytes]byte
	return base64.RawURLEncoding.AppendEncode(dst, record.AppendUints(scratch[:0], r.Consumer, r.Epoch, r.Seq, r.Number))
}

func (f field) receipt(into *consume.Receipt) error {
	var text string
	if f.text(&text) == nil {
		receipt, ok := readReceipt([]byte(text))
		if ok {
			*into = receipt
			return nil
		}
	}
	return f.invalid(`the "receipt" of a consumed message`)
}

var (
	receiptField = setters[Request]{"receipt": func(r *Request, f field) error { return f.receipt(&r.Answer.Receipt) }}
	ackFields    = receiptField.with(setters[Request]{"publish": func(r *Request, f field) error {
		if f.value[0] == '[' && len(bytes.Trim(f.value[1:], whitespace)) == len("]") {
			return nil
		}
		return r.setBatch(f)
	}, "reply": func(r *Request, f field) error {
		if r.Answer.Reply = bytes.Clone(compact(f.value)); len(r.Answer.Reply) > consume.MaxReplyBytes {
			return fault.Errorf(fault.TooLarge, `"reply" is %d bytes; the limit is %d, so publish a larger result with "publish"`, len(r.Answer.Reply), consume.MaxReplyBytes)
		}
		return nil
	}})
	rejectFields = receiptField.with(setters[Request]{"error": func(r *Request, f field) error {
		if f.query {
			r.Answer.Error = consume.ShortError(string(f.value))
			return nil
		}
		if f.value[0] != '"' {
			return f.invalid("a string")
		}
		text, _ := unquote(f.value) // a text cut through a surrogate pair must not cost the verdict
		r.Answer.Error = consume.ShortError(text)
		return nil
	}})
	nackFields = rejectFields.with(setters[Request]{"delay_ms": func(r *Request, f field) (err error) {
		r.Answer.DelayMS, err = f.integer(0, consume.MaxWaitMS)
		return err
	}})
	postponeFields = receiptField.with(setters[Request]{"delay_ms": func(r *Request, f field) (err error) {
		r.Answer.DelayMS, err = f.integer(1, message.MaxDelayMS)
		return err
	}})
)

func (r *Request) setPostpone(fields []field) error {
	err := r.setAnswer(consume.Return, postponeFields, fields)
	if err == nil && r.Answer.DelayMS == 0 {
		return fault.Errorf(fault.BadRequest, `postpone needs a "delay_ms"; give the milliseconds after which the message is to come again`)
	}
	return err
}

// setAnswer needs no id: the receipt says all, and stays good on a later connection.
func (r *Request) setAnswer(verdict consume.Verdict, known setters[Request], fields []field) error {
	r.Answer.Verdict, r.ID = verdict, nil
	err := known.apply(r, fields)
	if r.Answer.Receipt == (consume.Receipt{}) {
		return cmp.Or(err, fault.Errorf(fault.BadRequest, `%s needs a "receipt"; give that of the consumed message`, r.Op))
	}
	return err
}

// OK confirms a verdict. Duplicate says that it changed nothing.
type OK struct {
	Op        string           `json:"op"`
	Ref       int64            `json:"ref"`
	Duplicate bool             `json:"duplicate"`
	Results   []message.Result `json:"results,omitzero"`
}
