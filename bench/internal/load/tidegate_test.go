package load

import (
	"encoding/json"
	"strings"
	"testing"
)

func message(s Stamp) string {
	return `{"op":"message","id":1,"type":"update","cursor":"0123456789abcdef-42","subject":"/t",` +
		`"qos":"guaranteed","seq":42,"time":1798190799000,"data":` + string(s.appendData(nil)) + `}`
}

func TestStampSurvivesTheWire(t *testing.T) {
	for _, want := range []Stamp{{0, 0}, {3, 42}, {99999999, 12345678}} {
		if data := want.appendData(nil); len(data) != DataBytes || !json.Valid(data) {
			t.Errorf("data %s: want %d bytes of JSON", data, DataBytes)
		}
		if event, got, err := parseEvent([]byte(message(want))); event != delivered || got != want || err != nil {
			t.Errorf("got event %d, stamp %v, error %v; want a delivery of %v", event, got, err, want)
		}
	}
}

func TestOtherFrames(t *testing.T) {
	whole := message(Stamp{0, 7})
	for _, tt := range []struct {
		text  string
		want  event
		fault string
	}{
		{`{"op":"synced","id":1,"full":true}`, synced, ""},
		{`{"op":"unsubscribed","id":1}`, unsubscribed, ""},
		{`{"op":"ping"}`, ignored, ""},
		{`{"op":"behind","id":1}`, ignored, "behind"},
		{`{"op":"resync","id":1}`, ignored, "resync"},
		{`{"op":"error","code":"forbidden"}`, ignored, "forbidden"},
		{`{"op":`, ignored, "unexpected end"},
		{strings.Replace(whole, "xx", "xy", 1), ignored, "as published"},
		{strings.Replace(whole, `07"`, `0:"`, 1), ignored, "as published"},
		{strings.Replace(whole, `07"`, `0/"`, 1), ignored, "as published"},
	} {
		got, _, err := parseEvent([]byte(tt.text))
		if got != tt.want {
			t.Errorf("%s: got event %d, want %d", tt.text, got, tt.want)
		}
		checkFault(t, err, tt.fault)
	}
}
