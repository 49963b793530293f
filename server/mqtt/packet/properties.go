package packet

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Properties are those of any packet. One that has its zero value is absent, and Append leaves
// out those that its packet may not have.
type Properties struct {
	// Of PUBLISH and of a will.
	PayloadFormat   Optional[byte]   // 1 for UTF-8
	MessageExpiry   Optional[uint32] // seconds
	ContentType     Optional[string]
	ResponseTopic   string
	CorrelationData []byte // may be present and empty

	User            []UserProperty // of any packet
	ReasonString    string         // of replies and DISCONNECT
	SubscriptionIDs []uint32       // one at most in SUBSCRIBE, and any number in a server's PUBLISH
	TopicAlias      uint16         // of PUBLISH
	WillDelay       uint32         // seconds

	// Of CONNECT and CONNACK, and the first also of a client's DISCONNECT.
	SessionExpiry        Optional[uint32] // seconds
	ReceiveMaximum       uint16
	TopicAliasMaximum    uint16
	MaximumPacketSize    uint32
	AuthenticationMethod Optional[string]
	AuthenticationData   []byte

	// Of CONNECT.
	RequestProblemInformation  Optional[byte] // 1 if absent
	RequestResponseInformation Optional[byte] // 0 if absent

	// Of CONNACK. What is not said to be unavailable, with a 0, is available.
	ServerKeepAlive          Optional[uint16] // seconds
	MaximumQoS               Optional[byte]
	RetainAvailable          Optional[byte]
	WildcardsAvailable       Optional[byte]
	SubscriptionIDsAvailable Optional[byte]
	SharedAvailable          Optional[byte]
	AssignedClientID         string
	ResponseInformation      string
	ServerReference          string
}

// A UserProperty is a name and a value. Names may repeat, and their order matters.
type UserProperty struct{ Name, Value string }

// An Optional is a property whose zero value differs from its absence.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns a property that is present.
func Some[T any](value T) Optional[T] { return Optional[T]{value, true} }

// Or returns the value, or fallback if there is none.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

// A property is the identifier of one.
type property byte

const (
	payloadFormat              property = 0x01
	messageExpiry              property = 0x02
	contentType                property = 0x03
	responseTopic              property = 0x08
	correlationData            property = 0x09
	subscriptionID             property = 0x0b
	sessionExpiry              property = 0x11
	assignedClientID           property = 0x12
	serverKeepAlive            property = 0x13
	authenticationMethod       property = 0x15
	authenticationData         property = 0x16
	requestProblemInformation  property = 0x17
	willDelay                  property = 0x18
	requestResponseInformation property = 0x19
	responseInformation        property = 0x1a
	serverReference            property = 0x1c
	reasonString               property = 0x1f
	receiveMaximum             property = 0x21
	topicAliasMaximum          property = 0x22
	topicAlias                 property = 0x23
	maximumQoS                 property = 0x24
	retainAvailable            property = 0x25
	userProperty               property = 0x26
	maximumPacketSize          property = 0x27
	wildcardsAvailable         property = 0x28
	subscriptionIDsAvailable   property = 0x29
	sharedAvailable            property = 0x2a
)

// Which properties may stand where.
var (
	ofConnect = []property{
		sessionExpiry, receiveMaximum, maximumPacketSize, topicAliasMaximum, requestResponseInformation,
		requestProblemInformation, userProperty, authenticationMethod, authenticationData,
	}
	ofConnack = []property{
		sessionExpiry, receiveMaximum, maximumQoS, retainAvailable, maximumPacketSize, assignedClientID,
		topicAliasMaximum, reasonString, userProperty, wildcardsAvailable, subscriptionIDsAvailable,
		sharedAvailable, serverKeepAlive, responseInformation, serverReference, authenticationMethod,
		authenticationData,
	}
	ofWill = []property{willDelay, payloadFormat, messageExpiry, contentType, responseTopic, correlationData, userProperty}

	ofPublish = []property{
		payloadFormat, messageExpiry, topicAlias, responseTopic, correlationData, userProperty, subscriptionID, contentType,
	}
	ofReply       = []property{reasonString, userProperty}
	ofSubscribe   = []property{subscriptionID, userProperty}
	ofUnsubscribe = []property{userProperty}
	ofDisconnect  = []property{sessionExpiry, reasonString, userProperty, serverReference}
	ofAuth        = []property{authenticationMethod, authenticationData, reasonString, userProperty}
)

// field returns a pointer to where p keeps a property. Its type says how the property is encoded.
func (p *Properties) field(id property) any {
	switch id {
	case payloadFormat:
		return &p.PayloadFormat
	case messageExpiry:
		return &p.MessageExpiry
	case contentType:
		return &p.ContentType
	case responseTopic:
		return &p.ResponseTopic
	case correlationData:
		return &p.CorrelationData
	case subscriptionID:
		return &p.SubscriptionIDs
	case sessionExpiry:
		return &p.SessionExpiry
	case assignedClientID:
		return &p.AssignedClientID
	case serverKeepAlive:
		return &p.ServerKeepAlive
	case authenticationMethod:
		return &p.AuthenticationMethod
	case authenticationData:
		return &p.AuthenticationData
	case requestProblemInformation:
		return &p.RequestProblemInformation
	case willDelay:
		return &p.WillDelay
	case requestResponseInformation:
		return &p.RequestResponseInformation
	case responseInformation:
		return &p.ResponseInformation
	case serverReference:
		return &p.ServerReference
	case reasonString:
		return &p.ReasonString
	case receiveMaximum:
		return &p.ReceiveMaximum
	case topicAliasMaximum:
		return &p.TopicAliasMaximum
	case topicAlias:
		return &p.TopicAlias
	case maximumQoS:
		return &p.MaximumQoS
	case retainAvailable:
		return &p.RetainAvailable
	case userProperty:
		return &p.User
	case maximumPacketSize:
		return &p.MaximumPacketSize
	case wildcardsAvailable:
		return &p.WildcardsAvailable
	case subscriptionIDsAvailable:
		return &p.SubscriptionIDsAvailable
	case sharedAvailable:
		return &p.SharedAvailable
	}
	return nil
}

// properties reads a list of properties into p, if the version has any.
func (r *reader) properties(p *Properties, allowed []property) {
	if r.version != V5 {
		return
	}
	list := r.take(int(r.varint()))
	after := r.rest
	r.rest = list
	var seen uint64
	for len(r.rest) > 0 {
		id := property(r.byte())
		repeatable := id == userProperty || id == subscriptionID && r.fromServer
		switch {
		case !slices.Contains(allowed, id):
			r.failAt(id, MalformedPacket, "does not belong there")
		case seen&(1<<id) != 0 && !repeatable:
			r.failAt(id, ProtocolError, "is repeated")
		default:
			seen |= 1 << id
			r.value(p, id)
			r.checkValue(p, id)
		}
	}
	if r.err == nil {
		r.rest = after
	}
}

func (r *reader) failAt(id property, reason Reason, problem string) {
	r.fail(reason, fmt.Sprintf("property 0x%02X %s", byte(id), problem))
}

func (r *reader) value(p *Properties, id property) {
	switch field := p.field(id).(type) {
	case *Optional[byte]:
		*field = Some(r.byte())
		if field.Value > 1 {
			r.failAt(id, ProtocolError, "must be 0 or 1")
		}
	case *uint16:
		*field = r.uint16()
	case *Optional[uint16]:
		*field = Some(r.uint16())
	case *uint32:
		*field = r.uint32()
	case *Optional[uint32]:
		*field = Some(r.uint32())
	case *string:
		*field = r.string()
	case *Optional[string]:
		*field = Some(r.string())
	case *[]byte:
		*field = r.binary()
	case *[]uint32:
		*field = append(*field, r.varint())
	case *[]UserProperty:
		*field = append(*field, UserProperty{r.string(), r.string()})
	}
}

// checkValue fails if the property that was just read has a value that the standard forbids.
func (r *reader) checkValue(p *Properties, id property) {
	switch {
	case id == responseTopic:
		r.checkTopic(p.ResponseTopic, "the response topic", ProtocolError)
	case id == topicAlias && p.TopicAlias == 0:
		r.fail(TopicAliasInvalid, "the topic alias is 0")
	case id == receiveMaximum && p.ReceiveMaximum == 0,
		id == maximumPacketSize && p.MaximumPacketSize == 0,
		id == subscriptionID && p.SubscriptionIDs[len(p.SubscriptionIDs)-1] == 0:
		r.failAt(id, ProtocolError, "may not be 0")
	}
}

// append adds the list of p's allowed properties, if the version has any.
func (p *Properties) append(dst []byte, v Version, allowed []property) []byte {
	if v != V5 {
		return dst
	}
	dst, start := BeginLength(dst)
	for _, id := range allowed {
		dst = p.appendValue(dst, id)
	}
	return EndLength(dst, start)
}

// AppendOfPublish adds those that a PUBLISH may have, without their length, so that lists can be joined.
func (p *Properties) AppendOfPublish(dst []byte) []byte {
	for _, id := range ofPublish {
		dst = p.appendValue(dst, id)
	}
	return dst
}

func (p *Properties) appendValue(dst []byte, id property) []byte {
	switch field := p.field(id).(type) {
	case *Optional[byte]:
		if field.Set {
			dst = append(dst, byte(id), field.Value)
		}
	case *uint16:
		if *field != 0 {
			dst = binary.BigEndian.AppendUint16(append(dst, byte(id)), *field)
		}
	case *Optional[uint16]:
		if field.Set {
			dst = binary.BigEndian.AppendUint16(append(dst, byte(id)), field.Value)
		}
	case *uint32:
		if *field != 0 {
			dst = binary.BigEndian.AppendUint32(append(dst, byte(id)), *field)
		}
	case *Optional[uint32]:
		if field.Set {
			dst = binary.BigEndian.AppendUint32(append(dst, byte(id)), field.Value)
		}
	case *string:
		text := *field
		if id == reasonString {
			text = sendable(text)
		}
		if text != "" {
			dst = AppendString(append(dst, byte(id)), text)
		}
	case *Optional[string]:
		if field.Set {
			dst = AppendString(append(dst, byte(id)), field.Value)
		}
	case *[]byte:
		if *field != nil {
			dst = AppendString(append(dst, byte(id)), *field)
		}
	case *[]uint32:
		dst = AppendSubscriptionIDs(dst, *field)
	case *[]UserProperty:
		for _, pair := range *field {
			dst = AppendString(AppendString(append(dst, byte(id)), pair.Name), pair.Value)
		}
	}
	return dst
}

// AppendSubscriptionIDs adds a property for each.
func AppendSubscriptionIDs(dst []byte, ids []uint32) []byte {
	for _, id := range ids {
		dst = binary.AppendUvarint(append(dst, byte(subscriptionID)), uint64(id))
	}
	return dst
}

// sendable makes a valid string of an error's text, which may quote anything.
func sendable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), MaxString)], "\x00", ""), "")
}
