package mqtt

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// The headers that stand for properties.
const (
	contentTypeHeader       = "content-type"
	responseTopicHeader     = "response-topic" // if it cannot be the reply_to
	correlationHeader       = "correlation-data"
	correlationBase64Header = "correlation-data-base64" // if it is not text
)

// draftOf returns the draft for a PUBLISH whose alias is resolved, or for a will. It keeps nothing of p's bytes.
// Client is the hash of the publishing session if a no-local subscription of that may meet the message, and otherwise zero.
func draftOf(p *packet.Publish, caller *grant.Caller, client uint64, now int64) (message.Draft, error) {
	name, err := topic.Subject(p.Topic)
	if err != nil {
		return message.Draft{}, &packet.Error{Reason: packet.TopicNameInvalid, Text: err.Error()}
	}
	if !portable(&p.Properties) {
		return message.Draft{}, fault.Errorf(fault.BadRequest, "a property has a control character or a noncharacter, for which subscribers may hang up; remove or encode it")
	}
	d := message.Draft{Subject: string(name), QoS: message.Guaranteed, Deleted: p.Retain && len(p.Payload) == 0 && !grant.InInbox(name)}
	if p.QoS == 0 {
		d.QoS = message.Standard
	}
	fields := message.MQTTFields{Native: true, QoS: p.QoS, Retain: p.Retain, Client: client}
	if !d.Deleted {
		setPayload(&d, &fields, p.Payload)
		if life := p.Properties.MessageExpiry; life.Set {
			d.ExpiresAt = now + 1000*int64(max(life.Value, 1)) // so that those who are listening get it
		}
	}
	if given := &p.Properties; hasOwnProperties(given) {
		if to, err := topic.Subject(given.ResponseTopic); err == nil && !d.Deleted && caller.MayBeAnsweredAt(to) {
			d.ReplyTo = string(to)
		}
		fields.Properties, d.Headers = passedOn(given), headersOf(given, d.ReplyTo != "")
	}
	d.MQTT = fields.Pack()
	return d, nil
}

func setPayload(d *message.Draft, fields *message.MQTTFields, payload []byte) {
	data, kind := wire.DataOf(payload)
	d.Binary, fields.Text = kind == wire.BytesPayload, kind == wire.TextPayload
	if kind == wire.JSONPayload {
		fields.Spacing = message.SpacingOf(payload, data)
	}
	d.Data = data
	if !fields.Text {
		d.Data = bytes.Clone(data)
	}
}

// portable reports whether every client can take the texts of the properties. One that hangs up would be sent them again for ever.
func portable(p *packet.Properties) bool {
	unfit := func(u packet.UserProperty) bool { return !topic.Portable(u.Name) || !topic.Portable(u.Value) }
	return topic.Portable(p.ContentType.Value) && topic.Portable(p.ResponseTopic) && !slices.ContainsFunc(p.User, unfit)
}

// hasOwnProperties reports whether any belongs to the message, other than its expiry.
func hasOwnProperties(p *packet.Properties) bool {
	return p.PayloadFormat.Set || p.ContentType.Set || p.ResponseTopic != "" || p.CorrelationData != nil || len(p.User) > 0
}

// passedOn returns the properties that subscribers get as they were sent. Only the server may say whom a message is from.
func passedOn(p *packet.Properties) []byte {
	kept := packet.Properties{
		PayloadFormat: p.PayloadFormat, ContentType: p.ContentType, ResponseTopic: p.ResponseTopic, CorrelationData: p.CorrelationData,
		User: slices.DeleteFunc(slices.Clone(p.User), func(u packet.UserProperty) bool { return strings.EqualFold(u.Name, bridge.FromHeader) }),
	}
	return kept.AppendOfPublish(nil)
}

// headersOf returns what the other clients see of the properties. Those that the standard names get their room first.
func headersOf(p *packet.Properties, hasReplyTo bool) message.Headers {
	const maxConsidered = 4 * message.MaxHeaders // a packet has room for 200,000
	var headers []bridge.Header
	if p.ContentType.Set {
		headers = append(headers, bridge.Header{Name: contentTypeHeader, Value: p.ContentType.Value})
	}
	if p.ResponseTopic != "" && !hasReplyTo {
		headers = append(headers, bridge.Header{Name: responseTopicHeader, Value: p.ResponseTopic})
	}
	switch data := p.CorrelationData; {
	case data == nil:
	case topic.Portable(string(data)):
		headers = append(headers, bridge.Header{Name: correlationHeader, Value: string(data)})
	default:
		headers = append(headers, bridge.Header{Name: correlationBase64Header, Value: base64.StdEncoding.EncodeToString(data)})
	}
	named := headers
	for _, u := range p.User[:min(len(p.User), maxConsidered)] {
		if !slices.ContainsFunc(named, func(h bridge.Header) bool { return h.Name == u.Name }) {
			headers = append(headers, bridge.Header(u))
		}
	}
	return bridge.MessageHeaders(headers)
}
