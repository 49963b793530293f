package packet

import (
	"encoding/binary"
	"slices"
)

// Connect is a client's first packet.
type Connect struct {
	Version    Version // Append writes the one that it is given instead
	ClientID   string
	CleanStart bool   // Clean Session in 3.1.1
	KeepAlive  uint16 // seconds
	Will       *Will
	UserName   Optional[string]
	Password   []byte // nil if there is none
	Properties Properties
}

// A Will is the message to publish if a connection is lost.
type Will struct {
	Topic      string
	Payload    []byte
	QoS        uint8
	Retain     bool
	Properties Properties
}

// Publish returns the packet by which the client itself would publish w.
func (w *Will) Publish() *Publish {
	return &Publish{Topic: w.Topic, Payload: w.Payload, QoS: w.QoS, Retain: w.Retain, Properties: w.Properties}
}

// The flags of a CONNECT.
const (
	reservedFlag   = 0x01
	cleanStartFlag = 0x02
	willFlag       = 0x04
	willQoSBits    = 0x18
	willRetainFlag = 0x20
	passwordFlag   = 0x40
	userNameFlag   = 0x80
)

func (p *Connect) decode(r *reader) {
	p.Version = r.protocol()
	p.decodeAfterLevel(r)
}

func (p *Connect) decodeAfterLevel(r *reader) {
	flags := r.connectFlags()
	p.CleanStart = flags&cleanStartFlag != 0
	p.KeepAlive = r.uint16()
	r.properties(&p.Properties, ofConnect)
	p.ClientID = r.string()
	if flags&willFlag != 0 {
		p.Will = &Will{QoS: flags & willQoSBits >> 3, Retain: flags&willRetainFlag != 0}
		r.properties(&p.Will.Properties, ofWill)
		p.Will.Topic, p.Will.Payload = r.string(), r.binary()
		r.checkTopic(p.Will.Topic, "the will's topic", TopicNameInvalid)
	}
	if flags&userNameFlag != 0 {
		p.UserName = Some(r.string())
	}
	if flags&passwordFlag != 0 {
		p.Password = r.binary()
	}
	switch {
	case len(r.rest) > 0: // malformed, which comes first
	case p.Properties.AuthenticationData != nil && !p.Properties.AuthenticationMethod.Set:
		r.fail(ProtocolError, "it has authentication data but no method")
	case p.Version == V311 && p.ClientID == "" && !p.CleanStart:
		r.fail(ClientIdentifierNotValid, "a session that is kept needs a client id")
	}
}

// protocol reads the name and the level of the protocol, and goes on in that version.
func (r *reader) protocol() Version {
	r.version = 0
	name, level := string(r.binary()), Version(r.byte())
	switch {
	case name != "MQTT" && name != "MQIsdp":
		r.fail(MalformedPacket, "the protocol is not MQTT")
	case name == "MQTT" && (level == V311 || level == V5):
		r.version = level
	default:
		r.version = V311 // whose refusal 3.1 shares
		if level > V5 && r.readsAsV5() {
			r.version = V5
		}
		r.fail(UnsupportedProtocolVersion, "the server speaks MQTT 3.1.1 and 5 only")
	}
	return r.version
}

// readsAsV5 reports whether the rest of a CONNECT is laid out as in 5, so that its sender can read 5's refusal.
func (r *reader) readsAsV5() bool {
	trial := reader{version: V5, first: r.first, rest: r.rest}
	new(Connect).decodeAfterLevel(&trial)
	return trial.finish() == nil
}

func (r *reader) connectFlags() byte {
	flags := r.byte()
	switch {
	case flags&reservedFlag != 0:
		r.fail(MalformedPacket, "its reserved flag is set")
	case flags&willQoSBits == willQoSBits:
		r.fail(MalformedPacket, "there is no QoS 3")
	case flags&willFlag == 0 && flags&(willQoSBits|willRetainFlag) != 0:
		r.fail(MalformedPacket, "it has the QoS or the retain flag of a will, but no will")
	case r.version == V311 && flags&(userNameFlag|passwordFlag) == passwordFlag:
		r.fail(MalformedPacket, "in MQTT 3.1.1 a password needs a user name, which may be anything")
	}
	return flags
}

// Append adds the whole packet to dst.
func (p *Connect) Append(dst []byte, v Version) []byte {
	flags := flag(p.CleanStart, cleanStartFlag) | flag(p.UserName.Set, userNameFlag) | flag(p.Password != nil, passwordFlag)
	if p.Will != nil {
		flags |= willFlag | p.Will.QoS<<3 | flag(p.Will.Retain, willRetainFlag)
	}
	dst, start := BeginLength(append(dst, CONNECT.first()))
	dst = append(AppendString(dst, "MQTT"), byte(v), flags)
	dst = binary.BigEndian.AppendUint16(dst, p.KeepAlive)
	dst = p.Properties.append(dst, v, ofConnect)
	dst = AppendString(dst, p.ClientID)
	if p.Will != nil {
		dst = p.Will.Properties.append(dst, v, ofWill)
		dst = AppendString(AppendString(dst, p.Will.Topic), p.Will.Payload)
	}
	if p.UserName.Set {
		dst = AppendString(dst, p.UserName.Value)
	}
	if p.Password != nil {
		dst = AppendString(dst, p.Password)
	}
	return EndLength(dst, start)
}

// Connack answers a CONNECT. In 3.1.1 its reason becomes the nearest return code.
type Connack struct {
	SessionPresent bool
	Reason         Reason
	Properties     Properties
}

// returnCodes has the reason for each return code of 3.1.1.
var returnCodes = []Reason{
	Success, UnsupportedProtocolVersion, ClientIdentifierNotValid, ServerUnavailable, BadUserNameOrPassword, NotAuthorized,
}

func returnCode(reason Reason) byte {
	switch {
	case reason == Banned, reason == TopicNameInvalid, reason == PacketTooLarge: // trying again will not help
		reason = NotAuthorized
	case !slices.Contains(returnCodes, reason):
		reason = ServerUnavailable
	}
	return byte(slices.Index(returnCodes, reason))
}

func (p *Connack) decode(r *reader) {
	flags := r.byte()
	p.SessionPresent = flags == 1
	if r.version == V5 {
		p.Reason = r.reason()
	} else if code := int(r.byte()); code < len(returnCodes) {
		p.Reason = returnCodes[code]
	} else {
		r.fail(ProtocolError, "it has no such return code")
	}
	r.properties(&p.Properties, ofConnack)
	if flags > 1 || p.SessionPresent && p.Reason.Failed() {
		r.fail(MalformedPacket, "its flags are wrong")
	}
}

// Append adds the whole packet to dst.
func (p *Connack) Append(dst []byte, v Version) []byte {
	code := byte(p.Reason)
	if v != V5 {
		code = returnCode(p.Reason)
	}
	dst, start := BeginLength(append(dst, CONNACK.first()))
	dst = append(dst, flag(p.SessionPresent, 1), code)
	return EndLength(p.Properties.append(dst, v, ofConnack), start)
}
