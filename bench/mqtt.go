//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	mqttDevices      = 1000
	noDelayMosquitto = "mosquitto, no delay"
)

var (
	mqttTickerWorkload = workload{
		name: "mqtt-ticker", summary: "the load of ticker by MQTT, at QoS 0",
		describe: ticker.describe, metrics: ticker.metrics(),
		goals:      []goal{{ours: "tidegate", peer: "mosquitto", or: noDelayMosquitto, metric: deliveryRate, atLeast: 1}},
		contenders: besideMosquitto(0, ticker.apply),
	}
	mqttPublishWorkload = devices{}.workload("mqtt-publish", "devices that publish at QoS 1")
	mqttRelayWorkload   = devices{subscribers: 1}.workload("mqtt-relay", "the same, to a subscriber at QoS 1")
	mqttIdleWorkload    = workload{
		name: "mqtt-idle", summary: "memory of quiet MQTT connections, one subscription each",
		describe: idleWorkload.describe, metrics: idleWorkload.metrics,
		goals: []goal{
			{ours: "tidegate", metric: connectionSize, atMost: 8000, absolute: true},
			{ours: "tidegate, QoS 1", metric: connectionSize, atMost: 8000, absolute: true},
		},
		contenders: []contender{
			{name: "tidegate", on: mqttNode(0), apply: idle},
			{name: "tidegate, QoS 1", on: mqttNode(1), apply: idle},
			{name: "mosquitto", on: mosquittoPeer(1, false), apply: idle, baseline: true},
		},
	}
)

// devices publish guaranteed messages, each after the answer to its last, and the subscribers take all of them.
type devices struct{ subscribers int }

func (d devices) workload(name, summary string) workload {
	return workload{
		name: name, summary: summary,
		describe: func(o options) string {
			return fmt.Sprintf("publishers %d, subscribers %d, flat out for %v", mqttDevices, d.subscribers, o.duration)
		},
		metrics:    []report.Metric{messageRate, messageCPU, serverCPU, loadCPU},
		goals:      []goal{{ours: "tidegate", peer: "mosquitto", or: noDelayMosquitto, metric: messageRate, atLeast: 0.5}},
		contenders: besideMosquitto(1, d.apply),
	}
}

func (d devices) apply(ctx context.Context, opts options, t target) (report.Run, error) {
	const window = 10 * mqttDevices
	crowd, err := load.Join(ctx, load.Audience{Server: t.reach(), Subscribers: d.subscribers, Of: load.Batch{Subject: "/devices/**"}, Publishers: mqttDevices})
	if err != nil {
		return report.Run{}, err
	}
	defer crowd.Close()
	senders, err := connect(ctx, t.reach(), mqttDevices, load.Batch{Subject: "/devices", Subjects: mqttDevices, QoS: guaranteed})
	if err != nil {
		return report.Run{}, err
	}
	defer senders.close()

	used, err := meter(t, func() error { return senders.deliver(ctx, &flatOut{duration: opts.duration}, crowd, window) })
	if err != nil {
		return report.Run{}, err
	}
	return used.throughput(senders.total()), crowd.Leave(ctx, senders.sent())
}

// besideMosquitto returns the rows for a load whose subscriptions have the given QoS.
func besideMosquitto(qos byte, apply loadFunc) []contender {
	return []contender{
		{name: "tidegate", on: mqttNode(qos), apply: apply},
		{name: "mosquitto", on: mosquittoPeer(qos, false), apply: apply, baseline: true},
		{name: noDelayMosquitto, on: mosquittoPeer(qos, true), apply: apply},
	}
}

func mqttNode(qos byte) setup {
	return setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
		addrs, err := freeAddrs(1)
		if err != nil {
			return target{}, err
		}
		p, err := startNode(ctx, s, tidegate.name, "TIDEGATE_MQTT_LISTEN="+addrs[0])
		if err != nil {
			return target{}, err
		}
		httpAddr := p.addr
		p.addr = addrs[0]
		return target{process: p, httpAddr: httpAddr, client: load.Server{Dialect: load.MQTT{QoS: qos}}}, nil
	}}
}

var mosquitto = program{"mosquitto", func(context.Context, options, string) (string, error) {
	if path, err := exec.LookPath("mosquitto"); err == nil {
		return path, nil
	}
	return exec.LookPath("/usr/sbin/mosquitto") // Debian's, which only root has on its path
}}

// mosquittoPeer stores nothing, logs only errors, drops nothing, and has as many messages in flight as Tidegate.
func mosquittoPeer(qos byte, noDelay bool) setup {
	const settings = `listener %s 127.0.0.1
allow_anonymous true
log_type error
max_queued_messages 0
max_inflight_messages 1024
set_tcp_nodelay %t
`
	return setup{server: mosquitto, start: func(ctx context.Context, s *site) (target, error) {
		addrs, err := freeAddrs(1)
		if err != nil {
			return target{}, err
		}
		_, port, _ := net.SplitHostPort(addrs[0])
		file := s.nextPath("mosquitto.conf")
		if err := os.WriteFile(file, fmt.Appendf(nil, settings, port, noDelay), 0o600); err != nil {
			return target{}, err
		}
		p, err := s.start(mosquitto.name, s.command(mosquitto, "-c", file), s.cores.server...)
		if err != nil {
			return target{}, err
		}
		p.addr = addrs[0]
		return target{process: p, client: load.Server{Dialect: load.MQTT{QoS: qos}}}, awaitPort(ctx, p.addr)
	}}
}
