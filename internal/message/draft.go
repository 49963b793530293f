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
	Subject   string
	Data      []byte // compact JSON, unless Binary
	Binary    bool
	Deleted   bool
	ReplyTo   string
	ExpiresAt int64
	QoS       QoS    // empty for the subject's default
	Retained  *bool  // nil for the subject's default
	Key       string // the idempotency key, if any
	KeyTTL    int64  // milliseconds; zero for the server's whole window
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
