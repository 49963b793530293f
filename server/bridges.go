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

func (s *core) newSources(node string) (sources []*bridge.Reader) {
	for _, b := range s.config.Bridges {
		if len(b.Read) > 0 {
			sources = append(sources, bridge.NewReader(s.gateway, s.config, b, brokers[b.Type], node, s.log))
		}
	}
	return sources
}

// openSink is the [bridge.Open] for every kind of sink.
func (s *core) openSink(settings protocol.Settings) (bridge.Sink, error) {
	if settings.Bridge.Name == "" {
		return webhook.Open(s.config.Webhooks, settings.Name, settings.Webhook)
	}
	b, ok := s.config.Bridge(settings.Bridge.Name)
	switch {
	case !ok:
		return nil, fmt.Errorf("no bridge is named %.80q; add it to bridges in the configuration of every node", settings.Bridge.Name)
	case settings.Bridge.Exchange != "" && b.Type != config.AMQP:
		return nil, fmt.Errorf(`the bridge %s is of the type %s, which has no "exchange"; leave it out`, b.Name, b.Type)
	}
	return brokers[b.Type].Open(b, settings.Bridge)
}

// prepareSink completes the sink of settings about to be defined, and refuses one that this node could not open.
func (s *core) prepareSink(ctx context.Context, settings *protocol.Settings) error {
	if !settings.HasSink() {
		return nil
	}
	if settings.Webhook.URL != "" && settings.Webhook.Secret == "" {
		existing, err := s.gateway.Consumers.Get(ctx, settings.Name)
		if err != nil && protocol.Public(err).Code != protocol.NotFound {
			return err
		}
		if settings.Webhook.Secret = existing.Webhook.Secret; settings.Webhook.Secret == "" {
			settings.Webhook.Secret = webhook.NewSecret()
		}
	}
	sink, err := s.openSink(*settings)
	if err != nil {
		return protocol.Errorf(protocol.BadRequest, "%v", err)
	}
	sink.Close()
	return nil
}
