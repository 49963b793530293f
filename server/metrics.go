package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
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
	report := func(kind prometheus.ValueType, name string, value float64, help string) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tidegate_"+name, help, nil, nil), kind, value)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

	n, sum := core.gateway.ConsumerTotals()
	report(gauge, "consumers", float64(n), "Consumers defined.")
	report(gauge, "consumer_pending", float64(sum.Pending), "Messages that wait for a worker, in all consumers.")
	report(gauge, "consumer_in_flight", float64(sum.InFlight), "Messages that wait for an acknowledgement, in all consumers.")
	report(gauge, "consumer_dead_letters", float64(sum.DeadLetters), "Dead letters, in all consumers.")
	report(gauge, "consumer_bytes", float64(sum.Bytes), "Bytes in the consumers' own stores.")
	report(counter, "consumer_dropped_total", float64(sum.Dropped), "Messages lost because a consumer's own store was full.")
}
