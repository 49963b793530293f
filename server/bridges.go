package server

import (
	"context"
	"fmt"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/bridge/amqp"
	"github.com/tidegate/tidegate/server/bridge/kafka"
	"github.com/tidegate/tidegate/server/bridge/mqtt"
	"github.com/tidegate/tidegate/server/bridge/webhook"
)

// brokers are the types of bridge.
var brokers = map[string]bridge.Broker{
	config.Kafka: kafka.Broker,
	config.MQTT:  mqtt.Broker,
	config.AMQP:  amqp.Broker,
}

func (c *core) newSources(node string) (sources []*bridge.Reader) {
	for _, b := range c.config.Bridges {
		if len(b.Read) > 0 {
			sources = append(sources, bridge.NewReader(c.gateway, c.config, b, brokers[b.Type], node, c.log))
		}
	}
	return sources
}

// openSink is the [bridge.Open] for every kind of sink.
func (c *core) openSink(s protocol.Settings) (bridge.Sink, error) {
	if s.Bridge.Name == "" {
		return webhook.Open(c.config.Webhooks, s.Name, s.Webhook)
	}
	b, ok := c.config.Bridge(s.Bridge.Name)
	switch {
	case !ok:
		return nil, fmt.Errorf("no bridge is named %.80q; add it to bridges in the configuration of every node", s.Bridge.Name)
	case s.Bridge.Exchange != "" && b.Type != config.AMQP:
		return nil, fmt.Errorf(`the bridge %s is of the type %s, which has no "exchange"; leave it out`, b.Name, b.Type)
	}
	return brokers[b.Type].Open(b, s.Bridge)
}

// prepareSink completes the sink of settings about to be defined, and refuses one that this node could not open.
func (c *core) prepareSink(ctx context.Context, s *protocol.Settings) error {
	if !s.HasSink() {
		return nil
	}
	if s.Webhook.URL != "" && s.Webhook.Secret == "" {
		existing, err := c.gateway.Consumer(ctx, s.Name)
		if err != nil && protocol.Public(err).Code != protocol.NotFound {
			return err
		}
		if s.Webhook.Secret = existing.Webhook.Secret; s.Webhook.Secret == "" {
			s.Webhook.Secret = webhook.NewSecret()
		}
	}
	sink, err := c.openSink(*s)
	if err != nil {
		return protocol.Errorf(protocol.BadRequest, "%v", err)
	}
	sink.Close()
	return nil
}
