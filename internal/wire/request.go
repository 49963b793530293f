package wire

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Request is a frame from a client. Only the fields of its Op are set.
type Request struct {
	Op  string
	ID  *int64
	Ref *int64

	Token     string          // connect, refresh
	Subscribe push.Subscribe  // subscribe
	Consume   Consume         // consume
	Answer    consume.Answer  // ack, nack, reject, postpone, extend
	Drafts    []message.Draft // publish, ack
	Batch     bool            // the drafts came as "messages"
	SentBytes bool            // ping
}

var (
	noFields    = setters[Request]{}
	tokenFields = setters[Request]{"token": func(r *Request, f field) error { return f.text(&r.Token) }}
	batchFields = setters[Request]{"messages": (*Request).setBatch}
	pingFields  = setters[Request]{"sent_bytes": func(r *Request, f field) (err error) {
		r.SentBytes, err = f.boolean()
		return err
	}}
)

func (r *Request) setBatch(f field) (err error) {
	if f.value[0] != '[' {
		return f.invalid("a list of messages")
	}
	r.Drafts, err = ParseBatch(f.value)
	return err
}

// ParseRequest reads a client's frame. Even when it fails, and even for the mere
// start of a frame, it returns the id and ref that it could find, so that the error
// reaches the request that caused it.
func ParseRequest(frame []byte) (Request, error) {
	s := newScanner(frame)
	defer s.release()

	var r Request
	fields, scanErr := s.object(make([]field, 0, 8), `{"op":"ping"}`)
	fields, addressErr := r.takeAddress(fields)
	if err := cmp.Or(checkUTF8(frame), scanErr, addressErr); err != nil {
		return r, err
	}
	if err := s.end(); err != nil {
		return r, err
	}
	err := r.set(fields)
	return r, err
}

// takeAddress stores op, id and ref, and returns the other fields.
func (r *Request) takeAddress(fields []field) (rest []field, err error) {
	number := func(f field) *int64 {
		n, invalid := f.integer(-maxInteger, maxInteger)
		if invalid == nil {
			return &n
		}
		if string(f.value) != "null" {
			err = invalid
		}
		return nil
	}
	rest = slices.DeleteFunc(fields, func(f field) bool {
		switch f.name {
		case "op":
			err = cmp.Or(err, f.text(&r.Op))
		case "id":
			r.ID = number(f)
		case "ref":
			r.Ref = number(f)
		default:
			return false
		}
		return true
	})
	return rest, err
}

func (r *Request) set(fields []field) error {
	switch r.Op {
	case "connect", "refresh":
		return cmp.Or(r.checkAddress(false, false), tokenFields.apply(r, fields))
	case "ping":
		return cmp.Or(r.checkAddress(false, false), pingFields.apply(r, fields))
	case "subscribe":
		return cmp.Or(r.checkAddress(true, false), subscribeFields.apply(&r.Subscribe, fields), checkSubscribe(&r.Subscribe))
	case "unsubscribe", "pause":
		return cmp.Or(r.checkAddress(true, false), noFields.apply(r, fields))
	case "publish":
		return cmp.Or(r.checkAddress(false, true), r.setDrafts(fields))
	case "consume":
		return cmp.Or(r.checkAddress(true, false), consumeFields.apply(&r.Consume, fields), consume.CheckName(r.Consume.Consumer))
	case "ack":
		return cmp.Or(r.setAnswer(consume.Ack, ackFields, fields), r.checkAnswerSize())
	case "nack":
		return r.setAnswer(consume.Nack, nackFields, fields)
	case "reject":
		return r.setAnswer(consume.Reject, rejectFields, fields)
	case "postpone":
		return r.setPostpone(fields)
	case "extend":
		return r.setAnswer(consume.Extend, receiptField, fields)
	default:
		return fault.Errorf(fault.BadRequest, `unknown op %.40q; "op" must be connect, refresh, subscribe, unsubscribe, publish, consume, ack, nack, reject, postpone, extend, pause or ping`, r.Op)
	}
}

func (r *Request) checkAddress(needsID, takesRef bool) error {
	switch {
	case needsID && r.ID == nil:
		return fault.Errorf(fault.BadRequest, `%s needs an "id"; give an integer of your choice`, r.Op)
	case !needsID && r.ID != nil:
		return fault.Errorf(fault.BadRequest, `%s takes no "id"; leave it out`, r.Op)
	case !takesRef && r.Ref != nil:
		return fault.Errorf(fault.BadRequest, `%s takes no "ref"; leave it out`, r.Op)
	}
	return nil
}

func (r *Request) setDrafts(fields []field) error {
	fields = slices.DeleteFunc(fields, func(f field) bool { return f.name == "messages" && string(f.value) == "null" })
	r.Batch = slices.ContainsFunc(fields, func(f field) bool { return f.name == "messages" })
	if r.Batch {
		return cmp.Or(batchFields.apply(r, fields), r.checkAnswerSize())
	}
	r.Drafts = make([]message.Draft, 1)
	return setDraft(&r.Drafts[0], fields)
}

// checkAnswerSize refuses a batch whose results may not fit the frame limit of common
// clients. Such a client would drop the connection, and never learn that it had published.
func (r *Request) checkAnswerSize() error {
	const (
		limit    = 1 << 20
		envelope = len(`{"op":"ok","ref":-9007199254740991,"duplicate":false,"results":[]}`)
		result   = len(`{"subject":"/","qos":"guaranteed","seq":9007199254740991,"duplicate":false},`)
	)
	size := envelope
	for i := range r.Drafts {
		size += result + subject.EscapedSize(r.Drafts[i].Subject)
	}
	if r.Ref != nil && size > limit {
		return fault.Errorf(fault.TooLarge, "the answer to this batch could be %d bytes, and many clients take only %d; split the batch", size, limit)
	}
	return nil
}
