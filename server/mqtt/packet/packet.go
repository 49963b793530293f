// Package packet reads and writes the control packets of MQTT 3.1.1 and 5.
//
// It is not a library's, because Paho's knows only version 5, and both it and Mochi's accept
// packets that a server must refuse, such as those with repeated properties or trailing bytes.
//
// One struct serves both versions, and 3.1.1 leaves out what it has no place for. In a decoded
// packet, byte slices point into the bytes that were decoded, and strings are copies. Append
// checks nothing, except that it cuts a reason string to what a string can hold.
package packet

// A Version is the protocol level of a CONNECT.
type Version uint8

// The versions that are spoken.
const (
	V311 Version = 4
	V5   Version = 5
)

// A Type is the kind of a packet.
type Type uint8

// The types, in the order of their numbers.
const (
	CONNECT Type = iota + 1
	CONNACK
	PUBLISH
	PUBACK
	PUBREC
	PUBREL
	PUBCOMP
	SUBSCRIBE
	SUBACK
	UNSUBSCRIBE
	UNSUBACK
	PINGREQ
	PINGRESP
	DISCONNECT
	AUTH
)

var typeNames = [...]string{
	"packet type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

func (t Type) String() string { return typeNames[t&0x0f] }

// TypeOf returns the type that a packet's first byte names.
func TypeOf(first byte) Type { return Type(first >> 4) }

// first returns the first byte of a packet of type t, without the flags of a PUBLISH.
func (t Type) first() byte {
	if t == PUBREL || t == SUBSCRIBE || t == UNSUBSCRIBE {
		return byte(t)<<4 | 2
	}
	return byte(t) << 4
}

// A Packet is a pointer to one of this package's structs.
type Packet interface {
	// Append adds the whole packet to dst.
	Append(dst []byte, v Version) []byte
	decode(r *reader)
}

// Header reads the fixed header at the start of b. The packet's body is the length bytes after
// headerBytes, which is 0 if b is too short to tell. Any error is an *Error.
func Header(b []byte) (first byte, length, headerBytes int, err error) {
	if len(b) == 0 {
		return 0, 0, 0, nil
	}
	first = b[0]
	if err := checkFirst(first); err != nil {
		return first, 0, 0, err
	}
	value, size := varint(b[1:])
	switch {
	case size < 0:
		return first, 0, 0, &Error{Reason: MalformedPacket, Text: TypeOf(first).String() + ": its length " + badVarint}
	case size == 0:
		return first, 0, 0, nil
	}
	return first, int(value), 1 + size, nil
}

func checkFirst(first byte) error {
	var problem string
	t := TypeOf(first)
	switch {
	case t == 0:
		problem = "it is reserved"
	case t != PUBLISH && first != t.first():
		problem = "its reserved flags are wrong"
	case t == PUBLISH && first&qosBits == qosBits:
		problem = "there is no QoS 3"
	default:
		return nil
	}
	return &Error{Reason: MalformedPacket, Text: t.String() + ": " + problem}
}

// Decode reads a packet that a client sent. A CONNECT names its own version, so v may then be 0.
// It refuses, with an *Error, whatever one packet can show to be malformed or a protocol error,
// except the syntax of topic filters.
func Decode(v Version, first byte, body []byte) (Packet, error) {
	return decode(reader{version: v, first: first, rest: body})
}

// DecodeFromServer is Decode for a client.
func DecodeFromServer(v Version, first byte, body []byte) (Packet, error) {
	return decode(reader{version: v, first: first, rest: body, fromServer: true})
}

func decode(r reader) (Packet, error) {
	if err := checkFirst(r.first); err != nil {
		return nil, err
	}
	p := r.blank()
	if p != nil {
		p.decode(&r)
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	return p, nil
}

// blank returns an empty packet of r's type, or fails if the sender has no such packet.
func (r *reader) blank() Packet {
	var p Packet
	client, server := true, true
	switch t := TypeOf(r.first); t {
	case CONNECT:
		p, server = new(Connect), false
	case CONNACK:
		p, client = new(Connack), false
	case PUBLISH:
		p = new(Publish)
	case PUBACK, PUBREC, PUBREL, PUBCOMP:
		p = &Ack{Type: t}
	case SUBSCRIBE:
		p, server = new(Subscribe), false
	case SUBACK:
		p, client = new(Suback), false
	case UNSUBSCRIBE:
		p, server = new(Unsubscribe), false
	case UNSUBACK:
		p, client = new(Unsuback), false
	case PINGREQ:
		p, server = new(Pingreq), false
	case PINGRESP:
		p, client = new(Pingresp), false
	case DISCONNECT:
		p, server = new(Disconnect), r.version == V5
	case AUTH:
		p, client, server = new(Auth), r.version == V5, r.version == V5
	}
	if r.fromServer && !server || !r.fromServer && !client {
		r.fail(ProtocolError, "this side of a connection may not send it")
		return nil
	}
	return p
}

// AppendWithin appends p if it takes at most limit bytes, where 0 is no limit. To make a reply
// fit, it takes p's reason string and user properties from it, as the standard asks.
func AppendWithin(dst []byte, p Packet, v Version, limit uint32) (_ []byte, fits bool) {
	start := len(dst)
	dst = p.Append(dst, v)
	if limit == 0 || int64(len(dst)-start) <= int64(limit) {
		return dst, true
	}
	var properties *Properties
	switch p := p.(type) {
	case *Connack:
		properties = &p.Properties
	case *Ack:
		properties = &p.Properties
	case *Suback:
		properties = &p.Properties
	case *Unsuback:
		properties = &p.Properties
	case *Disconnect:
		properties = &p.Properties
	case *Auth:
		properties = &p.Properties
	}
	if properties == nil || properties.ReasonString == "" && len(properties.User) == 0 {
		return dst[:start], false
	}
	properties.ReasonString, properties.User = "", nil
	return AppendWithin(dst[:start], p, v, limit)
}
