package message

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Draft is a message as a publisher gives it, before it has been checked.
type Draft struct {
	Subject    string
	Data       []byte // compact JSON, unless Binary
	Binary     bool
	Deleted    bool    // it removes the subject's snapshot
	Append     bool    // its data is a string, to be added to the subject's
	Ephemeral  bool    // its snapshot is deleted when the publisher's connection ends; a deletion is only of such a one
	IfSeq      *uint64 // it takes effect only if the subject's value has this seq; zero if there is to be none
	Owner      *Owner  // of an ephemeral one: the connection, which its session fills in
	Headers    Headers
	MQTT       MQTT // only of one that came by MQTT
	ReplyTo    string
	ExpiresAt  int64
	DeliverAt  int64       // when consumers may have it; zero for at once
	DelayMS    int64       // the same, counted from now
	Supersedes subject.Set // it cancels the earlier messages of these that consumers have yet to deliver
	QoS        QoS         // empty for the subject's default
	Retained   *bool       // nil for the subject's default
	Key        string      // the idempotency key, if any
	KeyTTL     int64       // milliseconds; zero for the server's whole window
}

// CheckDeletion refuses what a deletion cannot honour. Null counts as no data, since many encoders
// write it for a field that was not set. Any QoS passes, and the result says which it has got.
func (d *Draft) CheckDeletion() error {
	var problem string
	switch {
	case d.Binary || d.Data != nil && string(d.Data) != "null":
		problem = `has no data; leave out either the data or "deleted"`
	case d.Retained != nil && !*d.Retained:
		problem = `always removes the snapshot; leave out "retained"`
	case d.ExpiresAt != 0:
		problem = `does not expire; leave out "expires_at"`
	case d.DeliverAt != 0 || d.DelayMS != 0:
		problem = `cannot be delayed; to have a snapshot go later, publish it with "expires_at"`
	case d.Append:
		problem = `leaves no value; leave out "append"`
	case d.ReplyTo != "":
		problem = `is not a request; leave out "reply_to"`
	default:
		return nil
	}
	return fault.Errorf(fault.BadRequest, "a deletion %s", problem)
}

// CheckAppend refuses what a piece of text cannot honour.
func (d *Draft) CheckAppend() error {
	var problem string
	switch {
	case d.Binary || d.Data[0] != '"':
		problem = `needs data that is a JSON string; put it in quotes or, over HTTP, send it as text/plain`
	case d.Retained != nil && !*d.Retained:
		problem = `always changes the snapshot; leave out "retained"`
	case d.Ephemeral:
		problem = `cannot be ephemeral, since no reconnect could set the text again; give it an "expires_at"`
	default:
		return nil
	}
	return fault.Errorf(fault.BadRequest, `a message with "append" %s`, problem)
}

// CheckEphemeral refuses what an ephemeral value cannot honour.
func (d *Draft) CheckEphemeral() error {
	var problem string
	switch {
	case d.Retained != nil && !*d.Retained:
		problem = `is a snapshot; leave out "retained"`
	case d.DeliverAt != 0 || d.DelayMS != 0:
		problem = `cannot be delayed, since a consumer might get it after its deletion; leave out the delay`
	case d.Owner == nil:
		problem = `lasts as long as its connection, and this request has none; publish it on a WebSocket or a gRPC stream, or give it an "expires_at" instead`
	default:
		return nil
	}
	return fault.Errorf(fault.BadRequest, "an ephemeral message %s", problem)
}

// KeyLife returns the milliseconds for which the draft's key is to be kept. A time that the
// window cannot hold is refused, since the publisher would rely on it and retry too late.
func (d *Draft) KeyLife(window time.Duration) (int64, error) {
	most := window.Milliseconds()
	if d.KeyTTL > most {
		return 0, &fault.Error{Code: fault.BadRequest, MaxTTLMS: most, Message: fmt.Sprintf(
			`"idempotency_ttl_ms" is %d, but this server keeps a key for at most %d ms; ask for less, or raise history.idempotency_window`, d.KeyTTL, most)}
	}
	return cmp.Or(d.KeyTTL, most), nil
}

// A Result tells a publisher what became of one message.
type Result struct {
	Subject   subject.Subject `json:"subject"`
	QoS       QoS             `json:"qos"`
	Seq       uint64          `json:"seq,omitzero"`
	Duplicate bool            `json:"duplicate"`
}

// DeliveryTime returns when consumers may have a draft that is delayed.
func (d *Draft) DeliveryTime(now int64) (int64, error) {
	at := cmp.Or(d.DeliverAt, now+d.DelayMS)
	switch {
	case d.DeliverAt != 0 && d.DelayMS != 0:
		return 0, fault.Errorf(fault.BadRequest, `the message has both "deliver_at" and "delay_ms"; give one`)
	case at > now+MaxDelayMS:
		return 0, fault.Errorf(fault.BadRequest,
			`"deliver_at" is %d and the server's time is %d; give a time within a year, in milliseconds since 1970`, at, now)
	case Expired(d.ExpiresAt, at):
		return 0, fault.Errorf(fault.BadRequest, `the message would expire at %d, before it is due at %d; give a later "expires_at"`, d.ExpiresAt, at)
	}
	return at, nil
}
