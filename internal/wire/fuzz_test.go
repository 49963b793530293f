package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// checkDrafts checks that whatever was accepted makes a frame that any client can read.
func checkDrafts(t *testing.T, drafts []message.Draft) {
	for _, d := range drafts {
		m := message.Message{Subject: "/a", Seq: maxInteger, Time: maxInteger, ExpiresAt: d.ExpiresAt, Data: d.Data, Binary: d.Binary}
		delivery := push.Delivery{Encoded: push.Encode(&m, message.Cursor{}), Attempt: 1_000_000, Receipt: consume.Receipt{Consumer: maxInteger, Epoch: 1<<64 - 1, Seq: maxInteger, Number: maxInteger}}
		out := push.Buffer{Encoder: JSON(unframed{})}
		out.Delivery(-maxInteger, &delivery)
		if data, _ := delivery.Data(); !json.Valid(out.Bytes) || !utf8.Valid(out.Bytes) || len(out.Bytes) > push.FrameSize(&m) || !bytes.Equal(data, d.Data) {
			t.Fatalf("%q became %q", d.Data, out.Bytes)
		}
	}
}

// checkRefusal checks that an error is one for the client, and fit to be sent.
func checkRefusal(t *testing.T, err error) {
	if frame := Marshal(Fail(err, nil, nil)); fault.Internal(err) || !json.Valid(frame) || !utf8.Valid(frame) || len(frame) > 4<<10 {
		t.Fatalf("the error is %q", frame)
	}
}

func FuzzFrame(f *testing.F) {
	for _, seed := range []string{
		`{"op":"connect","token":"a"}`,
		`{"op":"subscribe","id":1,"subjects":["/a/*","b"],"cursor":"00000000000000ff-1","last":5,"priority":"low"}`,
		`{"op":"publish","ref":1,"subject":"/a","data":{"a": [1e400, "\ud800"]},"expires_at":"2030-01-01T00:00:00Z"}`,
		`{"op":"publish","messages":[{"subject":"a","data_base64":"AA"}]}`,
		`{"op":"ack","id":1,"receipt":"AQEBAQ","publish":[ ]}`,
		`{"op":"nack","receipt":"AQEBAQ","error":"\ud800","delay_ms":5}`,
		`{"op":"connect","\ud800":1}`, "{\"op\":\"\xff\"}", `{"op":"unsubscribe","id":1,}`,
		`{"op":"consume","id":1,"consumer":"c","max_in_flight":`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if r, err := ParseRequest(frame); err != nil {
			checkRefusal(t, err)
		} else if checkDrafts(t, r.Drafts); !json.Valid(frame) {
			t.Fatal("it was accepted, and is not JSON")
		}
	})
}

func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		"{\"subject\":\"/a\",\"data\":1}\r\n{\"subject\":\"/b\",\"data\":null}\n",
		`[{"subject":"/a","data":"x","idempotency_key":"k"}]`,
		`{"subject":"/a/**","backoff":{"initial_ms":5},"webhook":{"url":"u"}}`,
		`{"seqs":[1,2]}`, `{"user":"a"}`, ` [1, 2] `,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if !utf8.Valid(body) {
			return // its charset has refused it
		}
		drafts, batchErr := ParseBatch(body)
		if batchErr == nil {
			checkDrafts(t, drafts)
		}
		data, dataErr := CompactJSON(body)
		if dataErr == nil {
			checkDrafts(t, []message.Draft{{Data: data}})
		}
		settings, settingsErr := ParseSettings("c", body)
		if again, err := ParseSettings("c", Marshal(settings)); settingsErr == nil && (err != nil || !reflect.DeepEqual(again, settings)) {
			t.Fatalf("%+v came back as %+v: %v", settings, again, err)
		}
		_, selectionErr := ParseSelection(body)
		_, revocationErr := ParseRevocation(body, 1)
		for _, err := range []error{batchErr, dataErr, settingsErr, selectionErr, revocationErr} {
			if err != nil {
				checkRefusal(t, err)
			}
		}
	})
}

func FuzzCursorAndQuery(f *testing.F) {
	for _, seed := range []string{"00000000000000ff-12-3", "ff-1", "cursor=a&since=15m&last=3&limit=", "qos=standard&expires_at=%ff", "page=L2E"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c := message.ParseCursor(text); c != (message.Cursor{}) && c.String() != text {
			t.Fatalf("%q was read as %s", text, c)
		}
		_, historyErr := ParseHistoryQuery("/a", text)
		_, snapshotErr := ParseSnapshotQuery("/a", text)
		_, streamErr := ParseStreamQuery("/a", text, "")
		_, draftErr := ParseDraftOptions(text)
		for _, err := range []error{historyErr, snapshotErr, streamErr, draftErr} {
			if err != nil {
				checkRefusal(t, err)
			}
		}
	})
}
