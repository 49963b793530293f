package wire

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

func TestCursorHasOneSpelling(t *testing.T) {
	for _, c := range []message.Cursor{{Epoch: 1}, {Epoch: 0xabc, Seq: 42}, {Epoch: math.MaxUint64, Seq: maxInteger, Trims: math.MaxUint64}} {
		if got := message.ParseCursor(c.String()); got != c {
			t.Errorf("%s came back as %s", c, got)
		}
	}
	const epoch = "0000000000000abc"
	for _, text := range []string{
		"", "abc-1", epoch, strings.ToUpper(epoch) + "-1", epoch + "-01", epoch + "--1", epoch + "-1-0", epoch + "-1-2-3",
		epoch + "-1 ", epoch + "-18446744073709551616",
	} {
		if got := message.ParseCursor(text); got != (message.Cursor{}) {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestFrameSizeBoundsTheLongestEnvelope(t *testing.T) {
	for _, m := range []message.Message{{Data: []byte("1")}, {Data: []byte("1"), Binary: true}, {Deleted: true}} {
		m.Subject, m.ReplyTo, m.Seq, m.Time = "/\"\\é\u2028<", `/"`, maxInteger, maxInteger
		out := push.Buffer{Encoder: JSON(unframed{})}
		out.Message(push.Header{ID: -maxInteger, Type: push.Historical}, new(push.Encode(&m, message.Cursor{Epoch: 1, Trims: math.MaxUint64})), true)
		if len(out.Bytes) > push.FrameSize(&m) || !json.Valid(out.Bytes) {
			t.Errorf("want JSON within %d bytes, got %d: %s", push.FrameSize(&m), len(out.Bytes), out.Bytes)
		}
	}
}

// The standard library is the reference for what is JSON, and for what compacting may change.
func FuzzDataLosesOnlyWhitespace(f *testing.F) {
	for _, seed := range []string{"{ \"a\" :\r\n[1.10, \"\\ud800 <\u2028\"], \"a\": null }", `"\u00e9"`, "\"\xff\"", `01`, `1 2`, `[1,]`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want bytes.Buffer
		valid := json.Compact(&want, text) == nil && utf8.Valid(text)
		got, err := CompactJSON(text)
		switch {
		case len(text) > 2*MaxDepth && err != nil:
			t.Skip("it may be too deep")
		case (err == nil) != valid:
			t.Fatalf("got the error %v, though valid is %t", err, valid)
		case valid:
			page := Marshal([]*push.Encoded{new(push.Encode(&message.Message{Subject: "/a", Data: got}, message.Cursor{}))})
			if !bytes.HasSuffix(page, []byte(`"data":`+want.String()+"}]")) {
				t.Fatalf("got %s, want the data %s", page, &want)
			}
		}
	})
}

type unframed struct{}

func (unframed) AppendFrame(dst, head, body, _ []byte) []byte {
	return append(append(dst, head...), body...)
}

func TestFramesWrittenByHandAgreeWithMarshal(t *testing.T) {
	results := []message.Result{{Subject: "/a", QoS: message.Standard}, {Subject: `/"é\<&>` + "\u2028", QoS: message.Guaranteed, Seq: 7, Duplicate: true}}
	if got, want := AppendResults(nil, results), Marshal(map[string]any{"results": results}); !bytes.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
	whole := push.Notice{
		Op: "resync", ID: -3, Reason: fault.HistoryTrimmed, Cursor: message.Cursor{Epoch: 1, Seq: 2, Trims: 3}, Full: new(false),
		AckTimeoutMS: 5, Count: 6, Dropped: 7,
	}
	for field, value := range reflect.ValueOf(whole).Fields() {
		if value.IsZero() && field.Tag.Get("json") != "-" {
			t.Errorf("the field %s is not tried", field.Name)
		}
	}
	for _, n := range []push.Notice{{Op: "behind"}, whole} {
		out := push.Buffer{Encoder: JSON(unframed{})}
		out.Notice(n)
		if !bytes.Equal(out.Bytes, Marshal(n)) {
			t.Errorf("got %s, want %s", out.Bytes, Marshal(n))
		}
	}
}

func TestSummaryIsWrittenInHexadecimal(t *testing.T) {
	out := push.Buffer{Encoder: JSON(unframed{})}
	out.Notice(push.Notice{Op: "synced", ID: 1, Summary: &push.Summary{Time: 5, Digest: 0xabc, Sums: []uint32{1, 0xffff0000}}})
	if want := `{"op":"synced","id":1,"time":5,"digest":"0000000000000abc","sums":"00000001ffff0000"}`; string(out.Bytes) != want {
		t.Errorf("got %s, want %s", out.Bytes, want)
	}
}
