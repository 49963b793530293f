package wire

import (
	"reflect"
	"testing"

	"github.com/tidegate/tidegate/internal/consume"
)

// ackFrames say whether each is a plain ack.
var ackFrames = map[string]bool{
	`{"op":"ack","id":1,"receipt":"AQEBAQ"}`:                   true,
	`{"receipt":"AQIDBA","ref":0,"op":"ack"}`:                  true,
	`{"op": "ack", "ref": 120, "receipt": "AQEBAQ"}`:           true,
	`{"op":"nack","receipt":"AQEBAQ"}`:                         false,
	`{"receipt":"AQEBAQ"}`:                                     false,
	`{"op":"ack"}`:                                             false,
	`{"op":"ack","receipt":"AAAAAA"}`:                          false,
	`{"op":"ack","receipt":"AQEB"}`:                            false,
	"{\"op\":\"ack\",\"receipt\":\"AQE\nBAQ\"}":                false,
	`{"op":"ack","receipt":"AQEBAQ",}`:                         false,
	`{"op":"ack","receipt":"AQEBAQ","reply":1}`:                false,
	`{"op":"ack","receipt":"AQEBAQ","publish":[]}`:             false,
	`{"op":"ack","receipt":"AQEBAQ","ref":01}`:                 false,
	`{"op":"ack","receipt":"AQEBAQ","ref":1,"ref":2}`:          false,
	`{"op":"ack","receipt":"AQEBAQ","ref":9007199254740992}`:   false,
	`{"op":"ack","receipt":"AQEBAQ"}{"op":"ack","receipt":""}`: false,
}

func TestPlainAcksAreReadWithoutAllocating(t *testing.T) {
	for text, want := range ackFrames {
		frame, got := []byte(text), false
		if n := testing.AllocsPerRun(20, func() { _, got = ParsePlainAck(frame) }); got != want || got && n > 0 {
			t.Errorf("%s: got %t, with %g allocations", text, got, n)
		}
	}
}

func FuzzPlainAck(f *testing.F) {
	for text := range ackFrames {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		ack, ok := ParsePlainAck(frame)
		if !ok {
			return
		}
		got := Request{Op: "ack", Answer: consume.Answer{Verdict: consume.Ack, Receipt: ack.Receipt}}
		if ack.HasRef {
			got.Ref = &ack.Ref
		}
		if want, err := ParseRequest(frame); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, where any other frame's way gives %+v and %v", got, want, err)
		}
	})
}
