package server

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/health"
)

// Whoever reads the metrics need have no other grant, so no label may hold a subject, a user or
// the name of a consumer, which is often a device's.
func (s *Server) registerMetrics() {
	s.metrics = prometheus.NewRegistry()
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), instanceCollector{s})
}

// An instanceCollector reads the present instance at each scrape. Its counters start over with the instance.
type instanceCollector struct {
	server *Server
}

// Describe sends nothing, since what there is to collect depends on the node's state.
func (instanceCollector) Describe(chan<- *prometheus.Desc) {}

const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

// A reporter sends one metric. Its labels are their names, and then their values.
type reporter func(kind prometheus.ValueType, name string, value float64, help string, labels ...string)

func (c instanceCollector) Collect(out chan<- prometheus.Metric) {
	report := func(kind prometheus.ValueType, name string, value float64, help string, labels ...string) {
		names, values := labels[:len(labels)/2], labels[len(labels)/2:]
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tidegate_"+name, help, names, nil), kind, value, values...)
	}
	_, unready := c.server.Backend()
	report(gauge, "ready", oneIf(unready == nil), "1 if the node takes requests.")
	reportHealth(report, c.server.health.Report())
	if c.server.member != nil {
		reportCluster(report, c.server.Nodes())
	}
	counters := gateway.NewCounters() // they exist, at zero, before the node has joined
	in := c.server.instance.Load()
	if in != nil {
		counters = in.Gateway.Counters
		reportTraffic(report, in)
		reportSizes(report, in)
		reportConsumers(report, in)
		reportMQTT(report, in)
		reportRights(report, in.Gateway.Rights)
		reportSources(report, in.bridges.Sources())
	}
	out <- counters.Commit
	out <- counters.Delivery
	reportCounters(report, counters)
	reportIngested(report, counters, c.server.config.Load().Bridges)
}

// reportHealth leaves the peers out, since each is scraped by itself.
func reportHealth(report reporter, r health.Report) {
	found := map[health.Kind]float64{}
	for _, f := range slices.Concat(r.Own, r.Shared) {
		found[health.Kind(f.Kind)] += float64(max(f.Count, 1))
	}
	for _, kind := range health.Kinds {
		report(gauge, "health_findings", found[kind], "What this node finds wrong with itself, its cluster and the consumers.", "kind", "severity", string(kind), string(kind.Severity()))
	}
	if r.Vitals.Disk != nil {
		report(gauge, "disk_reserve_bytes", float64(r.Vitals.Disk.ReserveBytes), "The free space below which publishes are refused.")
	}
	if r.Vitals.CertificateExpires != 0 {
		report(gauge, "certificate_expiry_timestamp_seconds", float64(r.Vitals.CertificateExpires/1000), "When the TLS certificate expires.")
	}
}

func reportCluster(report reporter, cluster wire.Nodes) {
	var self wire.Node
	var ready, differing float64
	for _, n := range cluster.Nodes {
		if n.Self {
			self = n
		}
		ready += oneIf(n.State == wire.NodeReady)
		differing += oneIf(len(n.Differs) > 0)
	}
	report(gauge, "cluster_lag", float64(self.Lag), "Stream messages that this node has yet to apply.")
	report(gauge, "cluster_nodes", ready, "Nodes that this one knows to be ready.")
	report(gauge, "cluster_nodes_differing", differing, "Members whose settings are not the cluster's.")
	report(gauge, "cluster_level", float64(cluster.Level), "The feature level in force.")
	report(gauge, "cluster_diverged", oneIf(self.State == wire.NodeDiverged), "1 if this node's store differs from the others'.")
	report(gauge, "clock_ahead_seconds", float64(self.ClockAheadMS)/1000, "How far this machine's clock is ahead of the cluster's, if it is wrong.")
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func reportCounters(report reporter, c *gateway.Counters) {
	const published = "Messages published through this node."
	report(counter, "published_total", float64(c.Standard.Load()), published, "qos", "standard")
	report(counter, "published_total", float64(c.Guaranteed.Load()), published, "qos", "guaranteed")
	report(counter, "delivered_total", float64(c.Delivered.Load()), "Message frames sent to this node's clients.")
	report(counter, "fell_behind_total", float64(c.FellBehind.Load()), "Times that a subscription fell behind.")
	report(counter, "resyncs_total", float64(c.Resyncs.Load()), "Gaps that could not be filled for a subscriber.")
	report(counter, "consumer_dropped_total", float64(c.Dropped.Load()), "Messages that consumers have dropped, for lack of room or past their max_age.")
}

func reportIngested(report reporter, c *gateway.Counters, bridges []config.Bridge) {
	for _, b := range bridges {
		if len(b.Read) > 0 {
			published, skipped := c.Ingested(b.Name)
			report(counter, "bridge_published_total", float64(published), "Records that a source has published on this node.", "bridge", b.Name)
			report(counter, "bridge_skipped_total", float64(skipped), "Records and gaps that a source has noted and passed on this node.", "bridge", b.Name)
		}
	}
}

func reportTraffic(report reporter, in *instance) {
	c := in.Gateway.Counters
	report(gauge, "connections", float64(in.Limits.Registry.Connections()), "Open WebSockets, event streams and MQTT connections.")
	report(gauge, "subscriptions", float64(c.Subscriptions.Load()), "Open subscriptions.")
	report(gauge, "subscriptions_behind", float64(c.Behind.Load()), "Subscriptions that are catching up after falling behind.")
	queries, queryBytes := in.Gateway.Views.Size()
	report(gauge, "queries", float64(queries), "Distinct queries that are kept current.")
	report(gauge, "query_bytes", float64(queryBytes), "Memory that those take.")
	writes, bytes := in.Limits.Outbound.Waiting()
	report(gauge, "waiting_writes", float64(writes), "Connections with a write that waits for the peer.")
	report(gauge, "outbound_bytes", float64(bytes), "Memory that those writes hold.")
}

func reportSizes(report reporter, in *instance) {
	sizes := in.Gateway.Sizes()
	report(gauge, "seq", float64(sizes.Seq), "The seq of the newest guaranteed message.")
	report(gauge, "snapshots", float64(sizes.Snapshots), "Subjects with a snapshot.")
	report(gauge, "snapshot_bytes", float64(sizes.SnapshotBytes), "Memory of the snapshots, as limits.snapshot_bytes counts it.")
	report(gauge, "history_bytes", float64(sizes.HistoryBytes), "Size of history, as history.max_bytes counts it.")
	tenants, refused := in.Gateway.TenantTotals()
	const refusals = "Publishes that this node has refused for a tenant's budget."
	report(gauge, "tenants", float64(tenants), "Tenants of the budgets.")
	report(counter, "tenant_refusals_total", float64(refused.PublishRate), refusals, "limit", "publish_rate")
	report(counter, "tenant_refusals_total", float64(refused.MaxSubjects), refusals, "limit", "max_subjects")
	report(gauge, "retention_paused", oneIf(in.Gateway.RetentionPaused()), "1 while retention is paused, after a restore or an upgrade.")
	report(gauge, "erasures_pending", float64(in.Gateway.Erasures.Pending()), "Erasures whose bytes are still in the files of some member.")
	report(gauge, "disk_bytes", float64(sizes.DiskBytes), "Size of the store's files.")
	report(gauge, "disk_free_bytes", float64(sizes.FreeDiskBytes), "Free space on the store's volume.")
}

func reportConsumers(report reporter, in *instance) {
	n, sum := in.Gateway.Consumers.Totals()
	report(gauge, "consumers", float64(n), "Consumers defined.")
	report(gauge, "consumer_pending", float64(sum.Pending), "Messages that wait for a worker, in all consumers.")
	report(gauge, "consumer_delayed", float64(sum.Delayed), "Those of the pending whose deliver_at has not come.")
	report(gauge, "consumer_in_flight", float64(sum.InFlight), "Messages that wait for an acknowledgement, in all consumers.")
	report(gauge, "consumer_dead_letters", float64(sum.DeadLetters), "Dead letters, in all consumers.")
	report(gauge, "consumer_bytes", float64(sum.Bytes), "Bytes that count against max_bytes, in all consumers.")
	for state, n := range in.bridges.Breakers() {
		report(gauge, "sinks", float64(n), "Consumers with a webhook or a bridge, by the state of their breaker on this node.", "breaker", string(state))
	}
}

func reportMQTT(report reporter, in *instance) {
	stats := in.Gateway.MQTT.Stats()
	if !in.Config.Load().MQTT.Enabled() && stats.Sessions == 0 {
		return
	}
	const ended = "MQTT sessions that the server has ended for a limit, as this node has seen since it started."
	report(gauge, "mqtt_sessions", float64(stats.Sessions), "MQTT sessions in the whole cluster, connected or absent.")
	report(gauge, "mqtt_sessions_connected", float64(stats.Connected), "Those that have a connection.")
	report(gauge, "mqtt_session_bytes", float64(stats.Bytes), "Size of the sessions, as mqtt.session_bytes counts it.")
	report(counter, "mqtt_sessions_ended_total", float64(stats.Overflowed), ended, "cause", "overflowed")
	report(counter, "mqtt_sessions_ended_total", float64(stats.Evicted), ended, "cause", "evicted")
}

func reportSources(report reporter, sources []*bridge.Reader) {
	for _, source := range sources {
		s := source.Status()
		for _, state := range []bridge.State{bridge.Standby, bridge.Connecting, bridge.Connected, bridge.Failing} {
			report(gauge, "bridge_state", oneIf(state == s.State), "1 for the state of a source on this node.", "bridge", "state", s.Name, string(state))
		}
		if s.State == bridge.Standby {
			continue
		}
		if s.Lag != bridge.UnknownLag {
			report(gauge, "bridge_lag", float64(s.Lag), "Records that wait in the broker.", "bridge", s.Name)
		}
	}
}
