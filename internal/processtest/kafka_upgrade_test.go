//go:build unix

package processtest

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A kafkaRelay stands before the broker, watches its answers, and can make it one from before topic ids.
type kafkaRelay struct {
	addr      string
	hidden    atomic.Bool
	surveys   atomic.Int64 // answers to Metadata
	throttled atomic.Bool  // a fetch was told to wait for more than eleven seconds
}

func newKafkaRelay(t *testing.T, broker string) *kafkaRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx := t.Context()
	var copiers sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		copiers.Wait()
	})
	r := &kafkaRelay{addr: listener.Addr().String()}
	copiers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			copiers.Go(func() {
				defer client.Close()
				server, err := net.Dial("tcp", broker)
				if err != nil {
					return
				}
				defer server.Close()
				defer context.AfterFunc(ctx, func() { _ = client.Close() })()
				for err == nil {
					err = r.exchange(client, server)
				}
			})
		}
	})
	return r
}

// exchange passes on one request, and its answer.
func (r *kafkaRelay) exchange(client, server net.Conn) error {
	request, err := readKafkaFrame(client)
	if err != nil {
		return err
	}
	if err := writeKafkaFrame(server, request); err != nil {
		return err
	}
	answer, err := readKafkaFrame(server)
	if err != nil {
		return err
	}
	const headerBytes = 5
	switch kmsg.Key(binary.BigEndian.Uint16(request)) {
	case kmsg.Fetch:
		if millis := binary.BigEndian.Uint32(answer[headerBytes:]); millis > 11_000 {
			r.throttled.Store(true)
		}
	case kmsg.Metadata:
		metadata := kmsg.MetadataResponse{Version: int16(binary.BigEndian.Uint16(request[2:]))}
		if err := metadata.ReadFrom(answer[headerBytes:]); err != nil {
			return err
		}
		for i := range metadata.Brokers {
			metadata.Brokers[i].Port = int32(netip.MustParseAddrPort(r.addr).Port())
		}
		for i := range metadata.Topics {
			if r.hidden.Load() {
				metadata.Topics[i].TopicID = [16]byte{}
			}
		}
		answer = metadata.AppendTo(bytes.Clone(answer[:headerBytes]))
		r.surveys.Add(1)
	}
	return writeKafkaFrame(client, answer)
}

func readKafkaFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

func writeKafkaFrame(w io.Writer, frame []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	return err
}

func kafkaTopicIDsRepublishNothing(t *testing.T, k *kafkaServer) {
	c, u := newRig(t, nil), k.user(t)
	relay := newKafkaRelay(t, k.Addr)
	n := c.alone(k.bridge(obj{"servers": []string{relay.addr}}, "kept", "swapped"))
	u.create("kept", 2)
	u.create("swapped", 1)
	u.send("kept", 0, "1")
	u.send("kept", 1, "1")
	u.send("swapped", 0, "1", "2")
	relay.hidden.Store(true)
	start(n)
	n.caughtUp(4, 0)

	// The upgrade brings ids, and meanwhile one topic is created again.
	n.stop()
	u.remove("swapped")
	u.create("swapped", 1)
	k.user(t).send("swapped", 0, "3")
	relay.hidden.Store(false)
	u.send("kept", 0, "2")
	start(n)
	n.caughtUp(6, 1)

	// They vanish while the bridge reads.
	relay.hidden.Store(true)
	before := relay.surveys.Load()
	eventually(t, "the bridge has asked again", func() bool { return relay.surveys.Load() > before+1 })
	u.send("kept", 0, "3")
	n.caughtUp(7, 1)

	// The id was learnt even for the idle partition, whose old mark is valid in the new topic.
	n.stop()
	relay.hidden.Store(false)
	u.remove("kept")
	u.create("kept", 2)
	k.user(t).send("kept", 1, "4", "5")
	start(n)
	n.caughtUp(9, 2)
	n.wantFromKafka("/kept", "1", "1", "2", "3", "4", "5")
	n.wantFromKafka("/swapped", "1", "2", "3")
	n.wantKafkaNotes("^swapped: .*created again", "^kept: .*created again")
}

// limit gives a client a quota of bytes a second, or takes it away with zero.
func (u kafkaUser) limit(client string, rate float64) {
	u.t.Helper()
	request := kmsg.NewPtrAlterClientQuotasRequest()
	request.Entries = []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: &client}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "consumer_byte_rate", Value: rate, Remove: rate == 0}},
	}}
	response, err := request.RequestWith(patiently(u.t), u)
	must(u.t, err)
	must(u.t, kerr.ErrorForCode(response.Entries[0].ErrorCode))
}

func kafkaQuotaIsNoFailure(t *testing.T, k *kafkaServer) {
	c, u := newRig(t, nil), k.user(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	relay := newKafkaRelay(t, k.Addr)
	n := c.alone(k.bridge(obj{"name": "thrifty", "servers": []string{relay.addr}}, "metered"))
	u.limit("tidegate-thrifty", 1000)
	u.create("metered", 1)
	// Kafka averages over ten seconds, so this earns a wait of about twelve, which is longer than a fetch may take.
	u.send("metered", 0, strings.Repeat("x", 22_000))
	start(n)
	eventually(t, "the bridge is throttled", relay.throttled.Load)
	u.limit("tidegate-thrifty", 0)
	n.awaitBridge("thrifty", "has read", func(s bridgeState) bool { return s.Published == 1 })
	if n.logged("cannot read its source") {
		t.Errorf("the quota was reported as a failure:\n%s", n.Log())
	}
}
