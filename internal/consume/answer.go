package consume

import "strings"

// A Receipt names one delivery of a message to a consumer. Workers see it as an opaque string.
type Receipt struct {
	Consumer uint64
	Epoch    uint64 // one that the message belongs to, so that a restored store knows a stranger
	Seq      uint64
	Number   uint64 // counts the consumer's deliveries
}

// A Verdict is what a worker says of a delivery. The numbers travel in a cluster's stream.
type Verdict uint8

// The verdicts.
const (
	Ack Verdict = 1 + iota
	Nack
	Reject
	Extend
	Return // it was never sent, or its worker has postponed it, so the attempt does not count
)

// An Answer is a worker's verdict on one delivery.
type Answer struct {
	Verdict Verdict
	Receipt Receipt
	Error   string // why it failed; see [ShortError]
	DelayMS int64  // the least time until the next attempt
	Reply   []byte // of an ack, for the delivery report: JSON of up to [MaxReplyBytes]
}

// MaxReplyBytes bounds the reply of an ack.
const MaxReplyBytes = 1024

// ShortError cuts a worker's account of a failure to the length that is stored.
func ShortError(text string) string {
	const maxBytes = 512
	return strings.ToValidUTF8(strings.Clone(text[:min(len(text), maxBytes)]), "")
}
