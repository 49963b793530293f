package protocol

import (
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Type says why a message is sent.
type Type string

// The types of a message frame.
const (
	Snapshot   Type = "snapshot"
	Historical Type = "historical" // one of the last N
	Recovered  Type = "recovered"  // missed since the cursor
	Update     Type = "update"
	Consumed   Type = "consumed" // it must be acknowledged
)

// A Notice is a frame about the state of one subscription: subscribed, synced,
// resync, behind, progress or unsubscribed.
type Notice struct {
	Op     string `json:"op"`
	ID     int64  `json:"id"`
	Reason Code   `json:"reason,omitzero"`
	Cursor Cursor `json:"cursor,omitzero"`
	Full   *bool  `json:"full,omitzero"`

	AckTimeoutMS int64 `json:"ack_timeout_ms,omitzero"` // tells a worker how often to extend
}

// appendJSON appends what [Marshal] would make of n. None of its words needs escaping.
func (n *Notice) appendJSON(dst, cursor []byte) []byte {
	dst = strconv.AppendInt(append(append(append(dst, `{"op":"`...), n.Op...), `","id":`...), n.ID, 10)
	if n.Reason != "" {
		dst = append(append(append(dst, `,"reason":"`...), n.Reason...), '"')
	}
	if cursor != nil {
		dst = append(append(append(dst, `,"cursor":"`...), cursor...), '"')
	}
	if n.Full != nil {
		dst = strconv.AppendBool(append(dst, `,"full":`...), *n.Full)
	}
	if n.AckTimeoutMS != 0 {
		dst = strconv.AppendInt(append(dst, `,"ack_timeout_ms":`...), n.AckTimeoutMS, 10)
	}
	return append(dst, '}')
}

// Connected answers connect.
type Connected struct {
	Op          string          `json:"op"`
	Connection  string          `json:"connection"`
	Node        string          `json:"node"`
	User        string          `json:"user"`
	Inbox       subject.Subject `json:"inbox,omitzero"`
	Delivery    message.QoS     `json:"delivery"`
	Time        int64           `json:"time"`
	HeartbeatMS int64           `json:"heartbeat_ms"`
	ExpiresInMS int64           `json:"expires_in_ms,omitzero"`
	Limits      Limits          `json:"limits"`
	MaxTTLMS    int64           `json:"max_ttl_ms"` // of an idempotency key
}

// Limits tells a client how much it may send.
type Limits struct {
	MessageBytes  int64 `json:"message_bytes"`
	BatchBytes    int64 `json:"batch_bytes"`
	BatchMessages int   `json:"batch_messages"`
	Subscriptions int   `json:"subscriptions"`
}

// A Signal is a frame about the connection: ping, pong or refreshed.
type Signal struct {
	Op          string `json:"op"`
	Time        int64  `json:"time,omitzero"`
	ExpiresInMS int64  `json:"expires_in_ms,omitzero"`
}

// A Result tells a publisher what became of one message.
type Result struct {
	Subject   subject.Subject `json:"subject"`
	QoS       message.QoS     `json:"qos"`
	Seq       uint64          `json:"seq,omitzero"`
	Duplicate bool            `json:"duplicate"`
}

// AppendJSON appends what [Marshal] would make of r, which is slower than the rest of a publish.
func (r *Result) AppendJSON(dst []byte) []byte {
	dst = appendSubject(append(dst, `{"subject":`...), r.Subject)
	dst = append(append(append(dst, `,"qos":"`...), r.QoS...), '"')
	if r.Seq != 0 {
		dst = strconv.AppendUint(append(dst, `,"seq":`...), r.Seq, 10)
	}
	return append(strconv.AppendBool(append(dst, `,"duplicate":`...), r.Duplicate), '}')
}

// AppendResults appends the answer to a batch over HTTP.
func AppendResults(dst []byte, results []Result) []byte {
	dst = append(dst, `{"results":[`...)
	for i := range results {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = results[i].AppendJSON(dst)
	}
	return append(dst, "]}"...)
}

// Published answers a publish frame, with the Result of one message or the Results of a batch.
type Published struct {
	Op  string `json:"op"`
	Ref int64  `json:"ref"`
	*Result
	Results []Result `json:"results,omitzero"`
}

// Failure is the error frame.
type Failure struct {
	Op  string `json:"op"`
	ID  *int64 `json:"id,omitzero"`
	Ref *int64 `json:"ref,omitzero"`
	Error
	Retry        bool  `json:"retry"`
	RetryAfterMS int64 `json:"retry_after_ms,omitzero"`
}

// Fail returns the frame that reports err about the request with the given id or ref, if any.
func Fail(err error, id, ref *int64) Failure {
	e := Public(err)
	wait := e.Code.RetryAfter()
	return Failure{Op: "error", ID: id, Ref: ref, Error: *e, Retry: wait > 0, RetryAfterMS: wait.Milliseconds()}
}

var marshalOptions = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true), // an escaped half of a surrogate pair is valid in data
	jsontext.AllowDuplicateNames(true),
	jsontext.PreserveRawStrings(true),
)

// Marshal returns a frame or an HTTP answer as JSON, leaving the data of messages as it is.
// It panics if v has no JSON form.
func Marshal(v any) []byte {
	text, err := json.Marshal(v, marshalOptions)
	if err != nil {
		panic(fmt.Errorf("marshal %T: %w", v, err))
	}
	return text
}
