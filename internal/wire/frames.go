package wire

import (
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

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
	SentBytes   *int64 `json:"sent_bytes,omitzero"`
}

// AppendResult appends what [Marshal] would make of r, which is slower than the rest of a publish.
func AppendResult(dst []byte, r *message.Result) []byte {
	dst = r.Subject.AppendQuoted(append(dst, `{"subject":`...))
	dst = append(append(append(dst, `,"qos":"`...), r.QoS...), '"')
	if r.Seq != 0 {
		dst = strconv.AppendUint(append(dst, `,"seq":`...), r.Seq, 10)
	}
	return append(strconv.AppendBool(append(dst, `,"duplicate":`...), r.Duplicate), '}')
}

// AppendResults appends the answer to a batch over HTTP.
func AppendResults(dst []byte, results []message.Result) []byte {
	dst = append(dst, `{"results":[`...)
	for i := range results {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendResult(dst, &results[i])
	}
	return append(dst, "]}"...)
}

// Published answers a publish frame, with the Result of one message or the Results of a batch.
type Published struct {
	Op  string `json:"op"`
	Ref int64  `json:"ref"`
	*message.Result
	Results []message.Result `json:"results,omitzero"`
}

// Failure is the error frame.
type Failure struct {
	Op  string `json:"op"`
	ID  *int64 `json:"id,omitzero"`
	Ref *int64 `json:"ref,omitzero"`
	fault.Error
	Retry        bool  `json:"retry"`
	RetryAfterMS int64 `json:"retry_after_ms,omitzero"`
}

// Fail returns the frame that reports err about the request with the given id or ref, if any.
func Fail(err error, id, ref *int64) Failure {
	e := fault.Public(err)
	wait := e.RetryAfter()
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
