package packet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

var (
	pairs   = []UserProperty{{"k", "1"}, {"j", ""}, {"k", "2"}}
	excuse  = Properties{ReasonString: "why", User: pairs}
	content = Properties{
		PayloadFormat: Some[byte](1), MessageExpiry: Some[uint32](60), ContentType: Some("text/plain"),
		ResponseTopic: "r", CorrelationData: []byte{0, 1}, User: pairs,
	}
)

// Between them, the samples have every property. Paho's packets say the same, if there is one.
var samples = []struct {
	packet     Packet
	fromServer bool
	paho       packets.Packet
	in311      string
}{
	{
		packet: &Connect{
			Version: V5, ClientID: "c", CleanStart: true, KeepAlive: 9, UserName: Some("u"), Password: []byte("p"),
			Will: &Will{Topic: "w", Payload: []byte("x"), QoS: 2, Retain: true, Properties: Properties{WillDelay: 7}},
			Properties: Properties{
				SessionExpiry: Some[uint32](1), ReceiveMaximum: 2, MaximumPacketSize: 3, TopicAliasMaximum: 4,
				RequestProblemInformation: Some[byte](0), RequestResponseInformation: Some[byte](1),
				AuthenticationMethod: Some("m"), AuthenticationData: []byte("d"),
			},
		},
		paho: &packets.Connect{
			ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "c", CleanStart: true, KeepAlive: 9,
			UsernameFlag: true, Username: "u", PasswordFlag: true, Password: []byte("p"),
			WillFlag: true, WillTopic: "w", WillMessage: []byte("x"), WillQOS: 2, WillRetain: true,
			WillProperties: &packets.Properties{WillDelayInterval: new(uint32(7))},
			Properties: &packets.Properties{
				SessionExpiryInterval: new(uint32(1)), ReceiveMaximum: new(uint16(2)), MaximumPacketSize: new(uint32(3)),
				TopicAliasMaximum: new(uint16(4)), RequestProblemInfo: new(byte(0)), RequestResponseInfo: new(byte(1)),
				AuthMethod: "m", AuthData: []byte("d"),
			},
		},
		in311: "10 'MQTT' 04 f6 0009 'c' 'w' 'x' 'u' 'p'",
	},
	{
		packet: &Connack{SessionPresent: true, Properties: Properties{
			ServerKeepAlive: Some[uint16](5), MaximumQoS: Some[byte](1), RetainAvailable: Some[byte](0),
			WildcardsAvailable: Some[byte](1), SubscriptionIDsAvailable: Some[byte](0), SharedAvailable: Some[byte](1),
			AssignedClientID: "a", ResponseInformation: "i", ServerReference: "s",
		}},
		paho: &packets.Connack{SessionPresent: true, Properties: &packets.Properties{
			ServerKeepAlive: new(uint16(5)), MaximumQOS: new(byte(1)), RetainAvailable: new(byte(0)),
			WildcardSubAvailable: new(byte(1)), SubIDAvailable: new(byte(0)), SharedSubAvailable: new(byte(1)),
			AssignedClientID: "a", ResponseInfo: "i", ServerReference: "s",
		}},
		fromServer: true, in311: "20 01 00",
	},
	{
		packet: &Publish{Topic: "t", Payload: []byte("x"), ID: 258, QoS: 1, Dup: true, Properties: content},
		paho: &packets.Publish{Topic: "t", Payload: []byte("x"), PacketID: 258, QoS: 1, Duplicate: true, Properties: &packets.Properties{
			PayloadFormat: new(byte(1)), MessageExpiry: new(uint32(60)), ContentType: "text/plain", ResponseTopic: "r",
			CorrelationData: []byte{0, 1}, User: []packets.User{{Key: "k", Value: "1"}, {Key: "j"}, {Key: "k", Value: "2"}},
		}},
		in311: "3a 't' 0102 78",
	},
	{
		packet: &Publish{Payload: []byte("x"), Retain: true, Properties: Properties{TopicAlias: 3}},
		paho:   &packets.Publish{Payload: []byte("x"), Retain: true, Properties: &packets.Properties{TopicAlias: new(uint16(3))}},
	},
	{
		packet: &Subscribe{ID: 1, Properties: Properties{SubscriptionIDs: []uint32{300}}, Subscriptions: []Subscription{
			{Filter: "a/#", QoS: 2, NoLocal: true}, {Filter: "+", RetainAsPublished: true},
		}},
		paho: &packets.Subscribe{PacketID: 1, Properties: &packets.Properties{SubscriptionIdentifier: new(300)}, Subscriptions: []packets.SubOptions{
			{Topic: "a/#", QoS: 2, NoLocal: true}, {Topic: "+", RetainAsPublished: true},
		}},
		in311: "82 0001 'a/#' 02 '+' 00",
	},
	{
		packet: &Ack{Type: PUBREC, ID: 1, Reason: NotAuthorized, Properties: Properties{ReasonString: "why"}},
		paho:   &packets.Pubrec{PacketID: 1, ReasonCode: 0x87, Properties: &packets.Properties{ReasonString: "why"}},
		in311:  "50 0001",
	},
	{packet: &Subscribe{ID: 1, Subscriptions: []Subscription{{Filter: "a", RetainHandling: SendNoRetained}}}},
	{packet: &Publish{Topic: "t", Payload: make([]byte, 20_000), Properties: Properties{SubscriptionIDs: []uint32{1, 1 << 27}}}, fromServer: true},
	{packet: &Publish{Topic: "\ufeff", Payload: []byte{}, Properties: Properties{ContentType: Some(""), CorrelationData: []byte{}}}},
	{packet: &Connack{Reason: BadUserNameOrPassword, Properties: excuse}, fromServer: true, in311: "20 00 04"},
	{packet: &Connack{Reason: QuotaExceeded}, fromServer: true, in311: "20 00 03"},
	{packet: &Ack{Type: PUBREL, ID: 1}, in311: "62 0001"},
	{packet: &Ack{Type: PUBCOMP, ID: 1, Reason: PacketIdentifierNotFound}, in311: "70 0001"},
	{packet: &Suback{ID: 1, Reasons: []Reason{GrantedQoS2, NotAuthorized}, Properties: excuse}, fromServer: true, in311: "90 0001 02 80"},
	{packet: &Unsubscribe{ID: 1, Filters: []string{"a", "b"}}, in311: "a2 0001 'a' 'b'"},
	{packet: &Unsuback{ID: 1, Reasons: []Reason{NoSubscriptionExisted}}, fromServer: true, in311: "b0 0001"},
	{packet: &Pingreq{}, in311: "c0"},
	{packet: &Pingresp{}, fromServer: true, in311: "d0"},
	{packet: &Disconnect{Reason: DisconnectWithWill, Properties: Properties{SessionExpiry: Some[uint32](0)}}, in311: "e0"},
	{packet: &Auth{Reason: Reauthenticate, Properties: Properties{AuthenticationMethod: Some("m")}}},
}

func TestPacketsComeBackAsTheyWereWritten(t *testing.T) {
	for _, s := range samples {
		got, err := read(s.packet.Append([]byte("kept"), V5)[4:], V5, s.fromServer)
		if err != nil || !reflect.DeepEqual(got, s.packet) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, s.packet)
		}
		if s.in311 == "" {
			continue
		}
		want := frame(t, s.in311)
		if got := s.packet.Append(nil, V311); !bytes.Equal(got, want) {
			t.Errorf("%T in 3.1.1 is %x, want %x", s.packet, got, want)
		}
		if got, err := read(want, V311, s.fromServer); err != nil || !bytes.Equal(got.Append(nil, V311), want) {
			t.Errorf("%x is read as %+v, %v", want, got, err)
		}
	}
}

func TestPahoAgreesOnEveryProperty(t *testing.T) {
	for _, s := range samples {
		if s.paho == nil {
			continue
		}
		var written bytes.Buffer
		if _, err := s.paho.WriteTo(&written); err != nil {
			t.Fatal(err)
		}
		if got, err := read(written.Bytes(), V5, s.fromServer); err != nil || !reflect.DeepEqual(got, s.packet) {
			t.Errorf("Paho's packet is read as %+v, %v\nwant %+v", got, err, s.packet)
		}
		theirs, err := packets.ReadPacket(bytes.NewReader(s.packet.Append(nil, V5)))
		if err != nil || !reflect.DeepEqual(theirs.Content, s.paho) {
			t.Errorf("Paho reads %+v, %v\nwant %+v", theirs, err, s.paho)
		}
	}
}

func TestAReplyDropsItsReasonStringToFit(t *testing.T) {
	for limit, want := range map[uint32]string{0: "40 0001 87 06 1f 'why'", 12: "40 0001 87 06 1f 'why'", 11: "40 0001 87", 4: ""} {
		ack := &Ack{Type: PUBACK, ID: 1, Reason: NotAuthorized, Properties: Properties{ReasonString: "why"}}
		expected := []byte("kept")
		if want != "" {
			expected = append(expected, frame(t, want)...)
		}
		if got, fits := AppendWithin([]byte("kept"), ack, V5, limit); !bytes.Equal(got, expected) || fits != (want != "") {
			t.Errorf("within %d: got %x, %t", limit, got, fits)
		}
	}
}

func TestAnyTextMakesAValidReasonString(t *testing.T) {
	p := &Disconnect{Reason: ProtocolError, Properties: Properties{ReasonString: "\x00\xff" + strings.Repeat("é", MaxString)}}
	if _, err := read(p.Append(nil, V5), V5, true); err != nil {
		t.Fatal(err)
	}
}

func TestAPublishAndItsAckAllocateOnlyTheTopic(t *testing.T) {
	body := frame(t, "32 'sensors/1' 0001 00 7b7d")[2:]
	out := make([]byte, 0, 64)
	allocations := testing.AllocsPerRun(100, func() {
		var p Publish
		if err := p.Decode(V5, 0x32, body); err != nil {
			t.Fatal(err)
		}
		ack := Ack{Type: PUBACK, ID: p.ID}
		if err := ack.Decode(V5, 0x40, ack.Append(out, V5)[2:]); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 1 {
		t.Errorf("%v allocations", allocations)
	}
}

// Whatever is accepted can be written again, no longer than it was, and then means the same.
func FuzzDecode(f *testing.F) {
	add := func(b []byte, v Version, fromServer bool) {
		if len(b) < 0x80 {
			f.Add(v == V5, fromServer, b[0], b[2:])
		}
	}
	for _, s := range samples {
		add(s.packet.Append(nil, V5), V5, s.fromServer)
		add(s.packet.Append(nil, V311), V311, s.fromServer)
	}
	for _, c := range refusals {
		add(frame(f, c.packet), c.version, false)
	}
	f.Fuzz(func(t *testing.T, five, fromServer bool, first byte, body []byte) {
		v := V311
		if five {
			v = V5
		}
		b, start := BeginLength([]byte{first})
		b = EndLength(append(b, body...), start)
		p, err := read(b, v, fromServer)
		if err != nil {
			refusal, ok := errors.AsType[*Error](err)
			if !ok || !refusal.Reason.Failed() || !refusal.Reason.ValidIn(answerTo(first)) {
				t.Fatalf("refused with %#v", err)
			}
			return
		}
		if connect, ok := p.(*Connect); ok {
			v = connect.Version
		}
		written := p.Append(nil, v)
		again, err := read(written, v, fromServer)
		if err != nil || !reflect.DeepEqual(again, p) || len(written) > len(b) {
			t.Fatalf("%+v is written as %x, and read as %+v, %v", p, written, again, err)
		}
	})
}

// answerTo returns the type of packet that carries a refusal.
func answerTo(first byte) Type {
	if TypeOf(first) == CONNECT {
		return CONNACK
	}
	return DISCONNECT
}

// A length has one spelling, and no part of a header is mistaken for all of it.
func FuzzHeader(f *testing.F) {
	f.Add([]byte("\x30\x80\x80\x01"))
	f.Fuzz(func(t *testing.T, b []byte) {
		_, length, headerBytes, err := Header(b)
		if err != nil || headerBytes == 0 {
			return
		}
		if digits := binary.AppendUvarint(nil, uint64(length)); !bytes.Equal(digits, b[1:headerBytes]) || len(digits) > 4 {
			t.Fatalf("%x is read as %d", b[:headerBytes], length)
		}
		if _, _, n, err := Header(b[:headerBytes-1]); n != 0 || err != nil {
			t.Fatalf("a part of the header gives %d, %v", n, err)
		}
	})
}
