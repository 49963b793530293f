package server

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/bridge/amqp"
	"github.com/tidegate/tidegate/server/bridge/kafka"
	"github.com/tidegate/tidegate/server/bridge/mqtt"
	"github.com/tidegate/tidegate/server/bridge/webhook"
)

// brokers are the types of bridge.
var brokers = map[string]bridge.Broker{
	config.KafkaBridge: kafka.Broker,
	config.MQTTBridge:  mqtt.Broker,
	config.AMQPBridge:  amqp.Broker,
}

// bridges are an instance's sinks, and its sources.
type bridges struct {
	*bridge.Runner // of the sinks
	readers        *bridge.Readers
	config         *config.Live
	gateway        *gateway.Gateway
}

func newBridges(cfg *config.Live, gw *gateway.Gateway, node string, log *slog.Logger) *bridges {
	s := &bridges{config: cfg, gateway: gw, readers: bridge.NewReaders(gw, cfg, brokers, node, log)}
	s.Runner = bridge.NewRunner(gw, s.openSink, s.sinkBasis, log)
	return s
}

// Sources returns the readers of the bridges that have something to read.
func (s *bridges) Sources() []*bridge.Reader {
	return s.readers.All()
}

// start runs them all until ctx ends.
func (s *bridges) start(ctx context.Context, running *sync.WaitGroup) {
	running.Go(func() { s.Run(ctx) })
	running.Go(func() { s.readers.Run(ctx) })
}

// followSettings restarts those whose settings have changed.
func (s *bridges) followSettings() {
	s.Reload()
	s.readers.Reload()
}

// checkBridges refuses to give up a bridge's running settings for some whose files cannot be read.
func checkBridges(running, next *config.Config) error {
	for _, b := range next.Bridges {
		before, _ := running.Bridge(b.Name)
		if reflect.DeepEqual(before, b) {
			continue
		}
		if _, err := bridge.LoadCredentials(b); err != nil {
			return fmt.Errorf("the bridge %s: %w", b.Name, err)
		}
	}
	return bridge.CheckPasswords(next.Bridges)
}

// sinkBasis is the [bridge.Basis] for every kind of sink.
func (s *bridges) sinkBasis(settings *consume.Settings) any {
	cfg := s.config.Load()
	if settings.Bridge.Name == "" {
		return cfg.Webhooks.Check(settings.Webhook.URL) == nil
	}
	b, _ := cfg.Bridge(settings.Bridge.Name)
	b.Read, b.Start = nil, "" // which concern only its source
	return b
}

// openSink is the [bridge.Open] for every kind of sink.
func (s *bridges) openSink(settings consume.Settings) (bridge.Sink, error) {
	if settings.Bridge.Name == "" {
		return webhook.Open(s.config.Load().Webhooks, settings.Name, settings.Webhook)
	}
	b, ok := s.config.Load().Bridge(settings.Bridge.Name)
	switch {
	case !ok:
		return nil, fmt.Errorf("no bridge is named %.80q; add it to bridges in the configuration of every node", settings.Bridge.Name)
	case settings.Bridge.Exchange != "" && b.Type != config.AMQPBridge:
		return nil, fmt.Errorf(`the bridge %s is of the type %s, which has no "exchange"; leave it out`, b.Name, b.Type)
	}
	return brokers[b.Type].Open(b, settings.Bridge)
}

// Prepare implements [httpapi.Sinks].
func (s *bridges) Prepare(ctx context.Context, settings *consume.Settings) error {
	if !settings.HasSink() {
		return nil
	}
	if settings.Webhook.URL != "" && settings.Webhook.Secret == "" {
		existing, err := s.gateway.Consumers.Get(ctx, settings.Name)
		if err != nil && fault.Public(err).Code != fault.NotFound {
			return err
		}
		settings.Webhook.Secret = existing.Webhook.Secret
		if settings.Webhook.Secret == "" {
			settings.Webhook.Secret = webhook.NewSecret()
		}
	}
	sink, err := s.openSink(*settings)
	if err != nil {
		return fault.Errorf(fault.BadRequest, "%v", err)
	}
	sink.Close()
	return nil
}
