package gateway

import (
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
)

// markRetained has a draft that did not come by MQTT set its topic's retained message, if it says "retained": true itself.
// The default does not count, or a device that subscribes again would run its last command twice.
func (p *Publisher) markRetained(d *message.Draft, it *entry.Item) {
	m := &it.Message
	if d.Retained == nil || !m.Retained || m.Deleted || m.Append || m.MQTT != "" || !p.config.Load().MQTT.Enabled() || p.hub.State().Level < member.Shared {
		return
	}
	fields := message.MQTTFields{Retain: true}
	if it.Guaranteed {
		fields.QoS = 2
	}
	m.MQTT = fields.Pack()
}
