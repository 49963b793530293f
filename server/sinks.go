package server

import (
	"context"

	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/bridge/webhook"
)

// openSink is the [bridge.Open] for every kind of sink.
func (c *core) openSink(s protocol.Settings) (bridge.Sink, error) {
	return webhook.Open(c.config.Webhooks, s.Name, s.Webhook)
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
