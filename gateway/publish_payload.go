package gateway

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// These check what is different for a draft that came by MQTT.

// replyTo returns the subject at which a draft asks to be answered.
func replyTo(caller *grant.Caller, d *message.Draft) (subject.Subject, error) {
	if d.MQTT.Native() {
		if name, err := subject.Parse(d.ReplyTo); err == nil && caller.MayBeAnsweredAt(name) {
			return name, nil
		}
	}
	return caller.ParseReplyTo(d.ReplyTo)
}

// fitPayload keeps a payload from being refused for the form that it was given here. JSON that is too deep
// becomes text, and what has grown too large by its escapes or its spacing becomes bytes.
func (p *Publisher) fitPayload(m *message.Message) {
	if m.Binary || m.Deleted {
		return
	}
	limit, depth := int(p.config.Load().Limits.MessageBytes), p.config.Load().Limits.JSONDepth
	deep := depth < wire.MaxDepth && wire.CheckDepth(m.Data, depth) != nil
	if !deep && push.FrameSize(m) <= limit {
		return
	}
	payload, fields := new(push.Encode(m, message.Cursor{})).Payload(), m.MQTT.Fields()
	fields.Spacing, fields.Text = nil, true
	other := *m
	other.Data, _ = jsontext.AppendQuote(nil, payload) // it was JSON or text
	other.MQTT = fields.Pack()
	if !deep || push.FrameSize(&other) > limit {
		fields.Text = false
		other.Data, other.Binary, other.MQTT = payload, true, fields.Pack()
	}
	if deep || push.FrameSize(&other) <= limit { // otherwise the refusal names the size that its sender knows
		*m = other
	}
}
