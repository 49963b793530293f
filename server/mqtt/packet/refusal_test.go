package packet

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"
)

// frame returns a packet from its first byte and its body, in hex with 'text' for a string field.
func frame(t testing.TB, spelled string) []byte {
	t.Helper()
	var b []byte
	for word := range strings.FieldsSeq(spelled) {
		if text, quoted := strings.CutPrefix(word, "'"); quoted {
			b = AppendString(b, strings.TrimSuffix(text, "'"))
			continue
		}
		var err error
		if b, err = hex.AppendDecode(b, []byte(word)); err != nil {
			t.Fatal(err)
		}
	}
	framed, start := BeginLength([]byte{b[0]})
	return EndLength(append(framed, b[1:]...), start)
}

// read decodes the one packet that b holds.
func read(b []byte, v Version, fromServer bool) (Packet, error) {
	first, length, headerBytes, err := Header(b)
	switch {
	case err != nil:
		return nil, err
	case headerBytes == 0 || headerBytes+length != len(b):
		return nil, errors.New("not one packet")
	case fromServer:
		return DecodeFromServer(v, first, b[headerBytes:])
	}
	return Decode(v, first, b[headerBytes:])
}

var refusals = []struct {
	name    string
	version Version
	packet  string
	reason  Reason
	answer  Version
}{
	{"type 0", V5, "00", MalformedPacket, 0},
	{"flags of CONNECT", 0, "11 'MQTT' 04 02 0000 'c'", MalformedPacket, 0},
	{"flags of PUBREL", V311, "60 0001", MalformedPacket, 0},
	{"flags of SUBSCRIBE", V5, "80 0001 00 'a' 00", MalformedPacket, 0},
	{"a server's packet", V311, "20 00 00", ProtocolError, 0},
	{"AUTH in 3.1.1", V311, "f0", ProtocolError, 0},
	{"AUTH without a method", V5, "f0 19 00", ProtocolError, 0},
	{"PINGREQ with a body", V5, "c0 00", MalformedPacket, 0},

	{"another protocol", 0, "10 'HTTP' 05 02 0000 00 'c'", MalformedPacket, 0},
	{"no level", 0, "10 'MQTT'", MalformedPacket, 0},
	{"3.1", 0, "10 'MQIsdp' 03 02 0000 'c'", UnsupportedProtocolVersion, V311},
	{"level 6, written like 3.1.1", 0, "10 'MQTT' 06 02 0000 'c'", UnsupportedProtocolVersion, V311},
	{"level 6, written like 5", 0, "10 'MQTT' 06 02 0000 00 'c'", UnsupportedProtocolVersion, V5},
	{"reserved flag in 3.1.1", 0, "10 'MQTT' 04 03 0000 'c'", MalformedPacket, 0},
	{"reserved flag in 5", 0, "10 'MQTT' 05 03 0000 00 'c'", MalformedPacket, V5},
	{"will at QoS 3", 0, "10 'MQTT' 05 1e 0000 00 'c' 00 'a' ''", MalformedPacket, V5},
	{"QoS of no will", 0, "10 'MQTT' 04 0a 0000 'c'", MalformedPacket, 0},
	{"retain flag of no will", 0, "10 'MQTT' 04 22 0000 'c'", MalformedPacket, 0},
	{"will with a wildcard", 0, "10 'MQTT' 05 06 0000 00 'c' 00 'a/#' ''", TopicNameInvalid, V5},
	{"will with an alias", 0, "10 'MQTT' 05 06 0000 00 'c' 03 23 0001 'a' ''", MalformedPacket, V5},
	{"password alone in 3.1.1", 0, "10 'MQTT' 04 42 0000 'c' 'p'", MalformedPacket, 0},
	{"missing user name", 0, "10 'MQTT' 04 82 0000 'c'", MalformedPacket, 0},
	{"unannounced user name", 0, "10 'MQTT' 04 02 0000 'c' 'u'", MalformedPacket, 0},
	{"kept session without an id", 0, "10 'MQTT' 04 00 0000 ''", ClientIdentifierNotValid, V311},
	{"receive maximum 0", 0, "10 'MQTT' 05 02 0000 03 21 0000 'c'", ProtocolError, V5},
	{"maximum packet size 0", 0, "10 'MQTT' 05 02 0000 05 27 00000000 'c'", ProtocolError, V5},
	{"problem information 2", 0, "10 'MQTT' 05 02 0000 02 17 02 'c'", ProtocolError, V5},
	{"authentication data alone", 0, "10 'MQTT' 05 02 0000 03 16 '' 'c'", ProtocolError, V5},

	{"QoS 3", V311, "36 'a' 0001", MalformedPacket, 0},
	{"DUP at QoS 0", V311, "38 'a'", MalformedPacket, 0},
	{"packet id 0", V311, "32 'a' 0000", ProtocolError, 0},
	{"empty topic", V5, "30 '' 00", ProtocolError, 0},
	{"wildcard", V311, "30 'a/+'", TopicNameInvalid, 0},
	{"null character", V311, "30 0002 6100", MalformedPacket, 0},
	{"surrogate", V311, "30 0003 eda080", MalformedPacket, 0},
	{"overlong UTF-8", V5, "30 'a' 05 03 0002 c0af", MalformedPacket, 0},
	{"alias 0", V5, "30 'a' 03 23 0000", TopicAliasInvalid, 0},
	{"repeated property", V5, "30 'a' 04 01 01 01 01", ProtocolError, 0},
	{"misplaced property", V5, "30 'a' 05 11 00000001", MalformedPacket, 0},
	{"unknown property", V5, "30 'a' 02 7f 00", MalformedPacket, 0},
	{"property past its list", V5, "30 'a' 02 02 00000001", MalformedPacket, 0},
	{"list past its packet", V5, "30 'a' 05 01 01", MalformedPacket, 0},
	{"padded length of a list", V5, "30 'a' 8000", MalformedPacket, 0},
	{"response topic with a wildcard", V5, "30 'a' 04 08 '#'", ProtocolError, 0},
	{"subscription id from a client", V5, "30 'a' 02 0b 01", ProtocolError, 0},
	{"reason in 3.1.1", V311, "40 0001 00", MalformedPacket, 0},
	{"reason of another packet", V5, "40 0001 92", ProtocolError, 0},
	{"bytes after an ack", V5, "40 0001 00 00 00", MalformedPacket, 0},

	{"no subscriptions", V5, "82 0001 00", ProtocolError, 0},
	{"no options", V5, "82 0001 00 'a'", MalformedPacket, 0},
	{"empty filter", V311, "82 0001 '' 00", MalformedPacket, 0},
	{"options of 5 in 3.1.1", V311, "82 0001 'a' 04", MalformedPacket, 0},
	{"reserved options", V5, "82 0001 00 'a' 40", MalformedPacket, 0},
	{"subscription at QoS 3", V5, "82 0001 00 'a' 03", ProtocolError, 0},
	{"retain handling 3", V5, "82 0001 00 'a' 30", ProtocolError, 0},
	{"shared and no-local", V5, "82 0001 00 '$share/g/a' 04", ProtocolError, 0},
	{"subscription id 0", V5, "82 0001 02 0b 00 'a' 00", ProtocolError, 0},
	{"two subscription ids", V5, "82 0001 04 0b 01 0b 02 'a' 00", ProtocolError, 0},
	{"no filters", V311, "a2 0001", ProtocolError, 0},
	{"DISCONNECT with a body in 3.1.1", V311, "e0 00", MalformedPacket, 0},
}

func TestBadPacketsAreRefusedWithTheirReason(t *testing.T) {
	for _, c := range refusals {
		_, err := read(frame(t, c.packet), c.version, false)
		refusal, ok := errors.AsType[*Error](err)
		if !ok || refusal.Reason != c.reason || refusal.Version != c.answer {
			t.Errorf("%s: got %#v, want reason %#x, answered in version %d", c.name, err, c.reason, c.answer)
		}
	}
}

func TestHeaderWaitsForItsLengthAndRefusesABadOne(t *testing.T) {
	for _, c := range []struct {
		bytes               string
		length, headerBytes int
		refused             bool
	}{
		{bytes: ""},
		{bytes: "\x30"},
		{bytes: "\x30\xff\xff\xff"},
		{bytes: "\x30\x00", headerBytes: 2},
		{bytes: "\x30\x80\x01more", length: 128, headerBytes: 3},
		{bytes: "\x30\xff\xff\xff\x7f", length: 268_435_455, headerBytes: 5},
		{bytes: "\x30\xff\xff\xff\xff", refused: true},
		{bytes: "\x30\x81\x00", refused: true},
		{bytes: "G", refused: true},
	} {
		_, length, headerBytes, err := Header([]byte(c.bytes))
		if length != c.length || headerBytes != c.headerBytes || (err != nil) != c.refused {
			t.Errorf("%q: got %d after %d bytes, %v", c.bytes, length, headerBytes, err)
		}
	}
}
