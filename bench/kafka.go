//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

var kafkaWorkload = workload{
	name:    "kafka",
	summary: "from a Kafka topic to history, beside batches over HTTP",
	describe: func(o options) string {
		return fmt.Sprintf("%d guaranteed %d-byte messages on %d subjects, from %d partitions or publishers",
			o.recordsEach()*o.publishers, load.DataBytes, bulk.Subjects, o.publishers)
	},
	metrics: []report.Metric{messageRate, messageCPU, serverCPU, loadCPU},
	goals:   []goal{{ours: "from Kafka", peer: "over HTTP", metric: messageRate, atLeast: 0.7}},
	contenders: []contender{
		{name: "from Kafka", on: setup{server: tidegate, helpers: []program{java}, start: startBridged}, apply: readKafka},
		{name: "over HTTP", on: oneNode, apply: publishRecords, baseline: true},
	},
}

const (
	kafkaJars  = "../.tools/kafka"
	kafkaTopic = "bulk" // so that the subjects are those of bulk

	kafkaProperties = `
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[2]s
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
log.dirs=%[3]s
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
`
)

var java = program{"java", func(context.Context, options, string) (string, error) {
	if _, err := os.Stat(kafkaJars); err != nil {
		return "", fmt.Errorf("%w; run `make kafka` in the repository's root", err)
	}
	return exec.LookPath("java")
}}

// recordsEach returns one publisher's share of -records, in whole batches.
func (o options) recordsEach() int {
	round := o.publishers * bulk.Size
	return (o.records + round - 1) / round * bulk.Size
}

// startBridged starts Kafka on the load's core, and a node that reads it.
func startBridged(ctx context.Context, s *site) (target, error) {
	addrs, err := freeAddrs(2)
	if err != nil {
		return target{}, err
	}
	properties, settings := filepath.Join(s.dir, "kafka.properties"), filepath.Join(s.dir, "tidegate.yaml")
	for path, text := range map[string]string{
		properties: fmt.Sprintf(kafkaProperties, addrs[0], addrs[1], s.nextPath("kafka")),
		settings:   fmt.Sprintf("bridges: [{name: bench, type: kafka, servers: [%q], read: [%s]}]", addrs[0], kafkaTopic),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return target{}, err
		}
	}
	jvm := func(args ...string) *exec.Cmd {
		return s.command(java, slices.Concat([]string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", kafkaJars + "/*"}, args)...)
	}
	format := jvm("kafka.tools.StorageTool", "format", "--config", properties, "--cluster-id", "dGlkZWdhdGUtYmVuY2ghIQ")
	if output, err := format.CombinedOutput(); err != nil {
		return target{}, fmt.Errorf("format Kafka's store: %w\n%s", err, output)
	}
	broker, err := s.start("kafka", jvm("kafka.Kafka", properties), s.cores.load)
	if err != nil {
		return target{}, err
	}
	broker.addr = addrs[0]

	client, err := kgo.NewClient(kgo.SeedBrokers(broker.addr))
	if err != nil {
		return target{}, err
	}
	defer client.Close()
	if err := poll(ctx, "Kafka", func() (bool, error) { return client.Ping(ctx) == nil, nil }); err != nil {
		return target{}, err
	}
	node, err := startNode(ctx, s, tidegate.name, "TIDEGATE_CONFIG="+settings)
	return target{process: node, broker: broker}, err
}

// readKafka holds the records back in an open transaction, so that writing them is not timed.
func readKafka(ctx context.Context, opts options, t target) (report.Run, error) {
	admin := t.admin()
	defer admin.Close()
	cursor, err := admin.Cursor(ctx, bulkPattern)
	if err != nil {
		return report.Run{}, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(t.broker.addr), kgo.TransactionalID("bench"), kgo.TransactionTimeout(patience),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return report.Run{}, err
	}
	defer client.Close()
	if err := fillKafka(ctx, client, opts); err != nil {
		return report.Run{}, fmt.Errorf("fill Kafka: %w", err)
	}

	total := int64(opts.recordsEach() * opts.publishers)
	await := func(metric string) error {
		return poll(ctx, metric, func() (bool, error) {
			if err := sleep(ctx, 20*time.Millisecond); err != nil { // the metrics cost the server more than other polls do
				return false, err
			}
			value, err := admin.Metric(ctx, metric+`{bridge="bench"}`)
			return int64(value) >= total, err
		})
	}
	if err := await("tidegate_bridge_lag"); err != nil {
		return report.Run{}, err
	}
	used, err := meter(t, func() error {
		if err := client.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return err
		}
		return await("tidegate_bridge_published_total")
	})
	if err == nil {
		err = load.Audit(ctx, t.addr, bulkPattern, cursor, slices.Repeat([]int{opts.recordsEach()}, opts.publishers))
	}
	if err != nil {
		return report.Run{}, err
	}
	return used.throughput(total), nil
}

// fillKafka writes each publisher's messages to a partition of its own, and leaves the transaction open.
func fillKafka(ctx context.Context, client *kgo.Client, opts options) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: kafkaTopic, NumPartitions: int32(opts.publishers), ReplicationFactor: 1}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
		return err
	}
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	written := kgo.AbortingFirstErrPromise(client)
	for counter := range opts.recordsEach() {
		for publisher := range opts.publishers {
			s := load.Stamp{Publisher: publisher, Counter: counter}
			key := fmt.Append(nil, bulk.SubjectNumber(s))
			client.Produce(ctx, &kgo.Record{Topic: kafkaTopic, Partition: int32(publisher), Key: key, Value: s.Data()}, written.Promise())
		}
	}
	return written.Err()
}

func publishRecords(ctx context.Context, opts options, t target) (report.Run, error) {
	return publishPaced(ctx, opts, t, bulk, fixedCount(opts.recordsEach()))
}
