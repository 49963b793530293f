package wire

import (
	"bytes"
	"encoding/base64"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/record"
)

// A PlainAck is an ack without a reply or anything to publish.
type PlainAck struct {
	Receipt consume.Receipt
	Ref     int64
	HasRef  bool
}

// ParsePlainAck reads the frame that a busy worker sends for every message, in a fraction of the time that [ParseRequest] takes.
// It leaves all else to that: other requests, mistakes, and rare spellings such as escapes or negative numbers.
func ParsePlainAck(frame []byte) (ack PlainAck, ok bool) {
	members, opened := bytes.CutPrefix(frame, []byte("{"))
	members, closed := bytes.CutSuffix(members, []byte("}"))
	if !opened || !closed {
		return ack, false
	}
	var hasOp, hasID, hasReceipt bool
	for more := true; more; {
		var member []byte
		member, members, more = bytes.Cut(members, []byte(",")) // no value that is accepted below has a comma
		name, value, _ := bytes.Cut(member, []byte(":"))
		value = bytes.TrimLeft(value, " ")
		var seen *bool
		switch string(bytes.TrimLeft(name, " ")) {
		case `"op"`:
			seen, ok = &hasOp, string(value) == `"ack"`
		case `"id"`:
			_, ok = plainNumber(value)
			seen = &hasID
		case `"ref"`:
			ack.Ref, ok = plainNumber(value)
			seen = &ack.HasRef
		case `"receipt"`:
			ack.Receipt, ok = plainReceipt(value)
			seen = &hasReceipt
		default:
			ok = false
		}
		if !ok || *seen {
			return ack, false
		}
		*seen = true
	}
	return ack, hasOp && ack.Receipt != consume.Receipt{}
}

func plainNumber(digits []byte) (n int64, ok bool) {
	const maxDigits = 15 // below maxInteger
	if len(digits) == 0 || len(digits) > maxDigits || len(digits) > 1 && digits[0] == '0' {
		return 0, false
	}
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = 10*n + int64(digit-'0')
	}
	return n, true
}

func plainReceipt(quoted []byte) (_ consume.Receipt, ok bool) {
	text, opened := bytes.CutPrefix(quoted, []byte(`"`))
	text, closed := bytes.CutSuffix(text, []byte(`"`))
	if !opened || !closed || bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 { // base64 skips those, and JSON forbids them
		return consume.Receipt{}, false
	}
	return readReceipt(text)
}

// readReceipt undoes [AppendReceipt].
func readReceipt(text []byte) (_ consume.Receipt, ok bool) {
	var scratch [receiptBytes]byte
	binary, err := base64.RawURLEncoding.AppendDecode(scratch[:0], text)
	r := record.Reader{Rest: binary, Damaged: err != nil}
	receipt := consume.Receipt{Consumer: r.Uint(), Epoch: r.Uint(), Seq: r.Uint(), Number: r.Uint()}
	return receipt, !r.Damaged && !r.More()
}
