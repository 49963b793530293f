package mqtt

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// A monitor tells the operator what clients do. The log matters, since 3.1.1 has no way to tell them why they are refused.
type monitor struct {
	connections prometheus.Gauge
	errors      *prometheus.CounterVec
	log         *slog.Logger
	lines       *rate.Limiter // so that clients cannot flood the log
}

func newMonitor(options Options) *monitor {
	m := &monitor{
		connections: prometheus.NewGauge(prometheus.GaugeOpts{Name: "tidegate_mqtt_connections", Help: "MQTT connections that have a session."}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tidegate_mqtt_errors_total", Help: "MQTT connections, publishes and subscriptions that were refused, and connections that the server ended, by reason code.",
		}, []string{"packet", "reason"}),
		log: options.Log, lines: rate.NewLimiter(5, 100),
	}
	if options.Config.Load().MQTT.Enabled() {
		options.Metrics.MustRegister(m.connections, m.errors)
	}
	return m
}

// An identity is what the log says of a client.
type identity struct {
	clientID, user string
	address        netip.Addr
}

var events = map[packet.Type]string{
	packet.CONNECT: "refused an MQTT connection", packet.PUBLISH: "refused an MQTT publish", packet.DISCONNECT: "closed an MQTT connection",
	packet.SUBSCRIBE: "refused an MQTT subscription",
}

// note records the refusal of a CONNECT, a PUBLISH or a subscription, or the server's DISCONNECT.
func (m *monitor) note(event packet.Type, reason packet.Reason, cause error, who identity) {
	code, level := fmt.Sprintf("0x%02X", byte(reason)), slog.LevelInfo
	m.errors.WithLabelValues(event.String(), code).Inc()
	switch {
	case reason == packet.ServerShuttingDown, reason == packet.KeepAliveTimeout:
		level = slog.LevelDebug
	case fault.Internal(cause) && brokenBy(cause) == nil:
		level = slog.LevelError
	}
	if m.log.Enabled(context.Background(), level) && m.lines.Allow() {
		m.log.Log(context.Background(), level, events[event],
			"reason", code, "error", fault.WithoutIndex(cause), "client_id", printable(who.clientID), "user", who.user, "address", who.address)
	}
}
