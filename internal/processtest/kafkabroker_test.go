//go:build unix

package processtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

const kafkaPassword = "a-password-for-kafka"

// Addr is open to all. The locked address wants TLS, and the user tidegate.
const kafkaProperties = `
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[3]s
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://%[1]s,SASL_SSL://%[2]s,CONTROLLER://%[3]s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs=%[4]s
ssl.keystore.type=PEM
ssl.keystore.location=%[5]s
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_tidegate="%[6]s";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
log.cleaner.dedupe.buffer.size=2000000
log.index.size.max.bytes=65536
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
`

// A kafkaServer is Apache Kafka as one process, in KRaft mode.
type kafkaServer struct {
	*rig.Broker
	locked, caFile string
}

func startKafka(c *cluster) *kafkaServer {
	t := c.t
	java, err := exec.LookPath("java")
	need(t, "Java 17 or later", err)
	jars, err := filepath.Abs(moduleRoot + "/.tools/kafka")
	must(t, err)
	_, err = os.Stat(jars)
	need(t, "Kafka's jars, which `make kafka` fetches", err)

	k := &kafkaServer{}
	k.Broker, err = c.rig.AddBroker("kafka")
	must(t, err)
	k.locked, err = rig.FreeAddr()
	must(t, err)
	controller, err := rig.FreeAddr()
	must(t, err)
	var keyFile string
	k.caFile, keyFile = selfSigned(t)
	cert, certErr := os.ReadFile(k.caFile)
	key, keyErr := os.ReadFile(keyFile)
	must(t, errors.Join(certErr, keyErr))
	properties := writeFile(t, fmt.Appendf(nil, kafkaProperties, k.Addr, k.locked, controller, k.DataDir(), writeFile(t, append(key, cert...)), kafkaPassword))

	jvm := []string{java, "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + k.Dir,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars + "/*"}
	k.Command = slices.Concat(jvm, []string{"kafka.tools.StorageTool", "format", "--config", properties, "--cluster-id", "dGlkZWdhdGUtdGVzdHMhIQ"})
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		k.Command = append(k.Command, "--add-scram", fmt.Sprintf("%s=[name=tidegate,password=%s]", mechanism, kafkaPassword))
	}
	must(t, k.Start())
	if code, err := k.Wait(patiently(t)); code != 0 || err != nil {
		t.Fatalf("format Kafka's store: exit code %d, error %v", code, err)
	}
	k.Command = slices.Concat(jvm, []string{"kafka.Kafka", properties})
	boot(t, k.Broker)
	return k
}

// bridge returns the settings of a bridge named k.
func (k *kafkaServer) bridge(more obj, read ...string) obj {
	settings := obj{"name": "k", "type": "kafka", "servers": []string{k.Addr}, "read": read}
	maps.Copy(settings, more)
	return settings
}

// A kafkaUser is a test's own client. It produces to the partition that a record names.
type kafkaUser struct {
	*kgo.Client
	t *testing.T
}

func (k *kafkaServer) user(t *testing.T, options ...kgo.Opt) kafkaUser {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.ProducerLinger(0))...)
	must(t, err)
	t.Cleanup(client.Close)
	return kafkaUser{client, t}
}

func (u kafkaUser) create(topic string, partitions int32, configs ...kmsg.CreateTopicsRequestTopicConfig) {
	u.t.Helper()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1, Configs: configs}}
	response, err := request.RequestWith(patiently(u.t), u)
	must(u.t, err)
	must(u.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	u.awaitPartition(topic, partitions-1)
}

func (u kafkaUser) awaitPartition(topic string, index int32) {
	u.t.Helper()
	eventually(u.t, topic+" can be used", func() bool {
		request := kmsg.NewPtrListOffsetsRequest()
		request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: index, CurrentLeaderEpoch: -1, Timestamp: -1}}}}
		response, err := request.RequestWith(patiently(u.t), u.SeedBrokers()[0])
		return err == nil && response.Topics[0].Partitions[0].ErrorCode == 0
	})
}

func (u kafkaUser) grow(topic string, partitions int32) {
	u.t.Helper()
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: partitions}}
	response, err := request.RequestWith(patiently(u.t), u)
	must(u.t, err)
	must(u.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	u.awaitPartition(topic, partitions-1)
}

func (u kafkaUser) remove(topic string) {
	u.t.Helper()
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(patiently(u.t), u)
	must(u.t, err)
	must(u.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

// expire does to a topic's first partition what retention would.
func (u kafkaUser) expire(topic string, before int64) {
	u.t.Helper()
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}}}}
	response, err := request.RequestWith(patiently(u.t), u)
	must(u.t, err)
	must(u.t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// send writes values without a key, each in a batch of its own.
func (u kafkaUser) send(topic string, partition int32, values ...string) {
	u.t.Helper()
	for _, value := range values {
		u.sendRecords(&kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
}

func (u kafkaUser) sendRecords(records ...*kgo.Record) {
	u.t.Helper()
	must(u.t, u.ProduceSync(patiently(u.t), records...).FirstErr())
}

// flow writes numbers from zero to a topic with three partitions, up to 2,000 a second, until
// the function is called that it returns. That says how many, which is at most 200,000.
func (u kafkaUser) flow(topic string) (end func() int) {
	const round, most = 30, 200_000
	ctx, cancel := context.WithTimeout(u.t.Context(), 3*patience)
	enough, done := make(chan struct{}), make(chan struct{})
	var sent int
	var err error
	go func() {
		defer close(done)
		for err == nil && sent+round <= most {
			records := make([]*kgo.Record, round)
			for i := range records {
				records[i] = &kgo.Record{Topic: topic, Partition: int32(sent % 3), Key: fmt.Append(nil, sent%3), Value: fmt.Append(nil, sent)}
				sent++
			}
			err = u.ProduceSync(ctx, records...).FirstErr()
			select {
			case <-enough:
				return
			case <-time.After(15 * time.Millisecond):
			}
		}
	}()
	u.t.Cleanup(func() {
		cancel()
		u.Close() // an idempotent producer gives up no other way
		<-done
	})
	return func() int {
		u.t.Helper()
		close(enough)
		<-done
		must(u.t, err)
		return sent
	}
}

// records reads a topic from its beginning until it has enough.
func (k *kafkaServer) records(t *testing.T, topic string, enough func([]*kgo.Record) bool) (records []*kgo.Record) {
	t.Helper()
	u := k.user(t, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(200*time.Millisecond))
	for ctx := patiently(t); !enough(records); {
		records = append(records, u.PollFetches(ctx).Records()...)
		if ctx.Err() != nil {
			t.Fatalf("%s has only %d records", topic, len(records))
		}
	}
	return records
}
