package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidegate/tidegate/server/bridge"
)

// metrics serves the Prometheus metrics. They need no token, so no label may hold a
// subject, a user or the name of a consumer, which is often a device's.
func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		coreCollector{s},
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// A coreCollector reads the present core at each scrape. Its counters start over with the core.
type coreCollector struct {
	server *Server
}

// Describe sends nothing, since what there is to collect depends on the node's state.
func (coreCollector) Describe(chan<- *prometheus.Desc) {}

func (c coreCollector) Collect(out chan<- prometheus.Metric) {
	core := c.server.core.Load()
	if core == nil {
		return
	}
	// A metric's labels are their names, and then their values.
	report := func(kind prometheus.ValueType, name string, value float64, help string, label ...string) {
		names, values := label[:len(label)/2], label[len(label)/2:]
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tidegate_"+name, help, names, nil), kind, value, values...)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

	n, sum := core.gateway.ConsumerTotals()
	report(gauge, "consumers", float64(n), "Consumers defined.")
	report(gauge, "consumer_pending", float64(sum.Pending), "Messages that wait for a worker, in all consumers.")
	report(gauge, "consumer_in_flight", float64(sum.InFlight), "Messages that wait for an acknowledgement, in all consumers.")
	report(gauge, "consumer_dead_letters", float64(sum.DeadLetters), "Dead letters, in all consumers.")
	report(gauge, "consumer_bytes", float64(sum.Bytes), "Bytes in the consumers' own stores.")
	report(counter, "consumer_dropped_total", float64(sum.Dropped), "Messages lost because a consumer's own store was full.")
	for state, n := range core.sinks.Breakers() {
		report(gauge, "sinks", float64(n), "Consumers with a webhook or a bridge, by the state of their breaker on this node.", "breaker", string(state))
	}

	for _, source := range core.sources {
		s := source.Status()
		for _, state := range []bridge.State{bridge.Standby, bridge.Connecting, bridge.Connected, bridge.Failing} {
			is := 0.0
			if state == s.State {
				is = 1
			}
			report(gauge, "bridge_state", is, "1 for the state of a source on this node.", "bridge", "state", s.Name, string(state))
		}
		if s.State == bridge.Standby {
			continue
		}
		report(counter, "bridge_published_total", float64(s.Published), "Records that a source has published, on any node.", "bridge", s.Name)
		report(counter, "bridge_skipped_total", float64(s.Skipped), "Records and gaps that a source has noted and passed, on any node.", "bridge", s.Name)
		if s.Lag != bridge.UnknownLag {
			report(gauge, "bridge_lag", float64(s.Lag), "Records that wait in the broker.", "bridge", s.Name)
		}
	}
}
