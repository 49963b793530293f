package push_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// shown returns all that a reader can learn of a snapshot.
func shown(e *push.Encoded) string {
	whole, _ := e.MarshalJSON()
	data, binary := e.Data()
	return fmt.Sprintf("%s %q %t %q %+v %+v %q %t %d %d", whole, data, binary, e.Payload(), e.MQTT(), e.Envelope(), e.From(), e.Retained(), e.Fingerprint(), e.ExpiresAt)
}

func TestUnpackedMessageShowsWhatWasPacked(t *testing.T) {
	long := []byte(`{"text":"` + string(bytes.Repeat([]byte("x"), 200)) + `","n":1}`)
	messages := []message.Message{
		{Subject: "/a", Time: 1, Data: []byte(`1`)},
		{Subject: `/a,"time":7,\`, Seq: 1 << 40, Time: 1 << 41, Data: []byte(`{"time":3}`)},
		{Subject: "/a", Seq: 2, Time: 3, Data: []byte{0, 255}, Binary: true, ExpiresAt: 9},
		{Subject: "/a", Seq: 2, Time: 4, Data: long, ReplyTo: "/b", From: "ann", Headers: `{"k":"v"}`},
		{Subject: "/a", Time: 5, Data: []byte(`"text"`), MQTT: message.MQTTFields{QoS: 1, Native: true, Text: true, Properties: []byte{1, 1}}.Pack()},
	}
	var unpacked, previous push.Encoded // one is reused, as in a walk
	for _, m := range messages {
		m.Retained = true
		e := push.Encode(&m, message.Cursor{Epoch: 7})
		unpacked.Unpack(m.Subject, e.Pack([]byte("prefix"))[len("prefix"):])
		if got, want := shown(&unpacked), shown(&e); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if !unpacked.Same(&e) || unpacked.Same(&previous) {
			t.Errorf("%s is taken for another message", shown(&e))
		}
		previous = e
	}

	m := messages[3]
	base := push.Encode(&m, message.Cursor{})
	m.Data = bytes.Replace(long, []byte("1"), []byte("2"), 1)
	e := push.Encode(&m, message.Cursor{})
	unpacked.Unpack(m.Subject, e.Pack(nil))
	got, _ := unpacked.Patch(&base).MarshalJSON()
	if want, _ := e.Patch(&base).MarshalJSON(); !bytes.Equal(got, want) || unpacked.Same(&base) {
		t.Errorf("the patch is %s, want %s", got, want)
	}
}
