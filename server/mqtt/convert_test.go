package mqtt

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

var converter = &grant.Caller{User: "ann", Grant: grant.Grant{Publish: subject.Set{"/ann/**", "/$inbox/**"}}}

// messageOf returns what the store gives back for a publish.
func messageOf(p *packet.Publish) *message.Message {
	d := testkit.Must(draftOf(p, converter, 0, clock.Millis()))
	r := record.Reader{Rest: record.AppendMessage(nil, &message.Message{
		Subject: subject.Subject(d.Subject), Data: d.Data, Binary: d.Binary, Deleted: d.Deleted, Retained: true,
		ReplyTo: subject.Subject(d.ReplyTo), ExpiresAt: d.ExpiresAt, Headers: d.Headers, MQTT: d.MQTT,
	})}
	return new(r.Message(0))
}

// packetOf returns what a client of version 5 reads of a message.
func packetOf(t *testing.T, m *message.Message) *packet.Publish {
	t.Helper()
	b := appendPublish([]byte("x"), new(push.Encode(m, message.Cursor{})), publishOptions{version: packet.V5})[1:]
	first, length, start, err := packet.Header(b)
	if err != nil || start+length != len(b) {
		t.Fatalf("the packet %.99q has a length of %d: %v", b, length, err)
	}
	p, err := packet.DecodeFromServer(packet.V5, first, b[start:])
	if err != nil {
		t.Fatalf("%.99q: %v", b, err)
	}
	return p.(*packet.Publish)
}

func checkPayload(t *testing.T, payload []byte) (frame string) {
	t.Helper()
	m := messageOf(&packet.Publish{Topic: "a", Payload: payload})
	if back := packetOf(t, m).Payload; !bytes.Equal(back, payload) {
		t.Fatalf("%q came back as %q", payload, back)
	}
	text, _ := new(push.Encode(m, message.Cursor{})).MarshalJSON()
	if _, err := testkit.ParseFrame(text); err != nil || len(text) > push.FrameSize(m) {
		t.Fatalf("%q is the frame %q: %v", payload, text, err)
	}
	return string(text)
}

func TestPropertiesForWhichASubscriberMayHangUpAreRefused(t *testing.T) {
	for _, given := range []packet.Properties{
		{ContentType: packet.Some("a\n")}, {ResponseTopic: "a\uffff"},
		{User: []packet.UserProperty{{Name: "a", Value: "b"}, {Name: "\t"}}}, {User: []packet.UserProperty{{Value: "\u0085"}}},
	} {
		if _, err := draftOf(&packet.Publish{Topic: "a", Properties: given}, converter, 0, 1); err == nil || !strings.Contains(err.Error(), "control character") {
			t.Errorf("%+v: got %v", given, err)
		}
	}
}

func TestPayloadsShowAsDataAndComeBackUnchanged(t *testing.T) {
	deep := strings.Repeat("[", 1001) + strings.Repeat("]", 1001)
	for payload, want := range map[string]string{
		`{"t":21.50}`: `"data":{"t":21.50}`, "{\r\n\t\"a b\": [1,  2]\n}\n": `"data":{"a b":[1,2]}`, `{"a":1,"a":2}`: `"data":{"a":1,"a":2}`,
		"21.50": `"data":21.50`, " 21.50" + strings.Repeat(" ", 200): `"data":21.50`, "null": `"data":null`, "007": `"data":"007"`,
		"ON": `"data":"ON"`, `"ON"`: `"data":"ON"`, " \" \\u0041 \"\n": `"data":" \u0041 "`, "a \"b\"\n": `"data":"a \"b\"\n"`, `"\ud800"`: `"data":"\ud800"`,
		"": `"data":""`, " ": `"data":" "`, "\ufeff{}": "\"data\":\"\ufeff{}\"", deep: `"data":"` + deep + `"`,
		"\x00\x01": `"data_base64":"AAE="`, "\"\xff\"": `"data_base64":"Iv8i"`, "\xed\xa0\x80": `"data_base64":"7aCA"`,
	} {
		if frame := checkPayload(t, []byte(payload)); !strings.HasSuffix(frame, want+"}") {
			t.Errorf("%.40q is %.200s; want %.40s", payload, frame, want)
		}
	}
}

func TestRandomPayloadsComeBackUnchanged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var payload []byte
		for token := range strings.SplitSeq(`|{|" a\n"|:|[|1.0|,|" "|]|}|`, "|") {
			payload = append(payload, token...)
			for range random.IntN(3) {
				payload = append(payload, strings.Repeat([]string{" ", "\n", "\t", "\r"}[random.IntN(4)], 1<<random.IntN(8))...)
			}
		}
		if random.IntN(2) == 0 {
			payload[random.IntN(len(payload))] = byte(random.Uint32())
		}
		checkPayload(t, payload)
	}
}

func FuzzPayload(f *testing.F) {
	f.Add([]byte("{ \"a\": [1, \"\\ud800 \"] }\n"))
	f.Add([]byte("ON\t\\\u2028"))
	f.Fuzz(func(t *testing.T, payload []byte) { checkPayload(t, payload) })
}

func TestTheUsualMessageCostsTwoBytes(t *testing.T) {
	m := messageOf(&packet.Publish{Topic: "a", Payload: []byte(`{"t":1}`), QoS: 1, Retain: true})
	with := len(record.AppendMessage(nil, m))
	m.MQTT = ""
	if extra := with - len(record.AppendMessage(nil, m)); extra != 2 {
		t.Errorf("it costs %d", extra)
	}
}

func TestADraftKeepsNothingOfItsPacket(t *testing.T) {
	for _, text := range []string{"1", "\x00"} {
		p := &packet.Publish{Topic: "a", Payload: []byte(text)}
		d := testkit.Must(draftOf(p, converter, 0, 0))
		p.Payload[0] = '2'
		if string(d.Data) != text {
			t.Errorf("%q became %q", text, d.Data)
		}
	}
}

func userProperties(pairs ...string) (all []packet.UserProperty) {
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, packet.UserProperty{Name: pairs[i], Value: pairs[i+1]})
	}
	return all
}

func TestPropertiesShowAsHeadersAndComeBackUnchanged(t *testing.T) {
	long := strings.Repeat("x", packet.MaxString)
	for _, c := range []struct {
		given            packet.Properties
		headers, replyTo string
	}{
		{given: packet.Properties{PayloadFormat: packet.Some[byte](0)}},
		{given: packet.Properties{User: userProperties("b", "1", "a", "2", "b", "3", "", "4", "tidegate-echo", "5")}, headers: `{"a":"2","b":"3"}`},
		{given: packet.Properties{ContentType: packet.Some("a/b"), User: userProperties("content-type", "c")}, headers: `{"content-type":"a/b"}`},
		{given: packet.Properties{CorrelationData: []byte{}}, headers: `{"correlation-data":""}`},
		{given: packet.Properties{CorrelationData: []byte{0, 1}}, headers: `{"correlation-data-base64":"AAE="}`},
		{given: packet.Properties{CorrelationData: []byte(long), User: userProperties(long, long, "a", "1")}, headers: `{"a":"1"}`},
		{given: packet.Properties{ResponseTopic: "$inbox/ann/1"}, replyTo: "/$inbox/ann/1"},
		{given: packet.Properties{ResponseTopic: "ann/*"}, replyTo: "/ann/%2A"},
		{given: packet.Properties{ResponseTopic: "$inbox/bob/1"}, headers: `{"response-topic":"$inbox/bob/1"}`},
		{given: packet.Properties{ResponseTopic: "bob/1"}, headers: `{"response-topic":"bob/1"}`},
		{given: packet.Properties{ResponseTopic: "ann/" + long[:600]}, headers: `{"response-topic":"ann/` + long[:600] + `"}`},
	} {
		m := messageOf(&packet.Publish{Topic: "a", Properties: c.given})
		if string(m.Headers) != c.headers || string(m.ReplyTo) != c.replyTo {
			t.Errorf("the headers are %.99s and the reply_to is %q; want %.99s and %q", m.Headers, m.ReplyTo, c.headers, c.replyTo)
		}
		if back := packetOf(t, m).Properties; !reflect.DeepEqual(back, c.given) {
			t.Errorf("%.300s came back as %.300s", fmt.Sprint(c.given), fmt.Sprint(back))
		}
	}
}

func TestOnlyTheServerSaysWhomAMessageIsFrom(t *testing.T) {
	byMQTT := messageOf(&packet.Publish{Topic: "a", Properties: packet.Properties{User: userProperties("Tidegate-From", "root")}})
	byHTTP := &message.Message{Subject: "/a", Data: []byte("1"), Headers: `{"tidegate-from":"root"}`}
	for _, m := range []*message.Message{byMQTT, byHTTP} {
		if got := packetOf(t, m).Properties.User; got != nil {
			t.Errorf("without a sender it has %v", got)
		}
		m.From = "ann"
		if got := packetOf(t, m).Properties.User; !reflect.DeepEqual(got, userProperties("tidegate-from", "ann")) {
			t.Errorf("with a sender it has %v", got)
		}
	}
}

func TestExpiryIsWhatIsLeftOfIt(t *testing.T) {
	for seconds, want := range map[uint32]int64{0: 1005, 60: 60_005} {
		p := &packet.Publish{Topic: "a", Properties: packet.Properties{MessageExpiry: packet.Some(seconds)}}
		if d := testkit.Must(draftOf(p, converter, 0, 5)); d.ExpiresAt != want {
			t.Errorf("%d seconds end at %d; want %d", seconds, d.ExpiresAt, want)
		}
	}
	m := &message.Message{Subject: "/a", Data: []byte("1")}
	for at, within := range map[int64][2]uint32{clock.Millis() + 600_000: {500, 600}, 1: {1, 1}, message.Never: {1<<32 - 1, 1<<32 - 1}} {
		m.ExpiresAt = at
		if left := packetOf(t, m).Properties.MessageExpiry.Value; left < within[0] || left > within[1] {
			t.Errorf("%d seconds are left until %d", left, at)
		}
	}
}

func TestWhatADeviceGetsOfOtherMessages(t *testing.T) {
	typed := func(contentType string, p packet.Properties) packet.Properties {
		p.ContentType, p.PayloadFormat = packet.Some(contentType), packet.Some[byte](1)
		return p
	}
	for _, c := range []struct {
		m       message.Message
		payload string
		want    packet.Properties
	}{
		{message.Message{Data: []byte(`{"a":1}`)}, `{"a":1}`, typed(push.JSONType, packet.Properties{})},
		{message.Message{Data: []byte(`"O\nN"`)}, "O\nN", typed(push.TextType, packet.Properties{})},
		{message.Message{Data: []byte(`"\ud83d\ude00"`)}, "😀", typed(push.TextType, packet.Properties{})},
		{message.Message{Data: []byte(`"\ud800"`)}, `"\ud800"`, typed(push.JSONType, packet.Properties{})},
		{message.Message{Data: []byte{0xff}, Binary: true}, "\xff", packet.Properties{ContentType: packet.Some(push.BytesType)}},
		{message.Message{Deleted: true}, "", packet.Properties{}},
		{message.Message{Data: []byte(`"a"`), Append: true}, "a", typed(push.TextType, packet.Properties{User: userProperties("tidegate-append", "true")})},
		{
			message.Message{Data: []byte("1"), ReplyTo: "/$inbox/#12/a", Headers: `{"z":"1","Content-Type":"a/b","correlation-data-base64":"AAE=","a":"\u0000","\n":""}`},
			"1", typed("a/b", packet.Properties{ResponseTopic: "$inbox/%2312/a", CorrelationData: []byte{0, 1}, User: userProperties("z", "1")}),
		},
		{
			message.Message{Data: []byte("1"), Headers: `{"response-topic":"a/#","correlation-data-base64":"?","correlation-data":"7"}`},
			"1", typed(push.JSONType, packet.Properties{CorrelationData: []byte("7"), User: userProperties("response-topic", "a/#", "correlation-data-base64", "?")}),
		},
	} {
		c.m.Subject = "/a"
		if got := packetOf(t, &c.m); string(got.Payload) != c.payload || !reflect.DeepEqual(got.Properties, c.want) {
			t.Errorf("%+v is %q with %+v; want %q with %+v", c.m, got.Payload, got.Properties, c.payload, c.want)
		}
	}
}

func TestPatchesAndFramesShowNothingOfWhatIsKeptForMQTT(t *testing.T) {
	encode := func(n int) *push.Encoded {
		payload := fmt.Appendf(nil, `{ "text": "%0100d" }`, n)
		return new(push.Encode(messageOf(&packet.Publish{Topic: "a", Payload: payload}), message.Cursor{}))
	}
	e := encode(1)
	fields := func(e *push.Encoded) []byte {
		_, body := e.Frame(nil, true)
		return body
	}
	_ = append(fields(e), "overwritten"...)
	if patched := e.Patch(encode(2)); !bytes.HasPrefix(e.Payload(), []byte(`{ "text": "0`)) || patched.Size() != len(fields(patched)) {
		t.Errorf("the payload is %q, and the patch %q", e.Payload(), fields(patched))
	}
}

// plainMessages are of about 100 bytes.
func plainMessages() map[string]*push.Encoded {
	all := map[string]*push.Encoded{}
	for name, payload := range map[string]string{"json": fmt.Sprintf(`{"t":"%092d"}`, 1), "text": strings.Repeat("x", 100), "bytes": strings.Repeat("\xff", 100)} {
		all[name] = new(push.Encode(messageOf(&packet.Publish{Topic: "sensors/1", Payload: []byte(payload)}), message.Cursor{}))
	}
	all["http"] = new(push.Encode(&message.Message{Subject: "/sensors/1", Data: all["json"].Document()}, message.Cursor{}))
	return all
}

func TestAPlainPublishDoesNotAllocate(t *testing.T) {
	dst := make([]byte, 0, 256)
	for name, m := range plainMessages() {
		if n := testing.AllocsPerRun(10, func() { appendPublish(dst, m, publishOptions{version: packet.V5, subscriptionIDs: []uint32{1}}) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkAppendPublish(b *testing.B) {
	dst := make([]byte, 0, 256)
	for name, m := range plainMessages() {
		for _, version := range []packet.Version{packet.V311, packet.V5} {
			b.Run(fmt.Sprint(name, "/", version), func(b *testing.B) {
				for b.Loop() {
					appendPublish(dst, m, publishOptions{version: version})
				}
			})
		}
	}
}
