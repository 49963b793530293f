package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/bridge"
)

const (
	pingAfter = time.Second // of a record's wait, since the producer does not say why it is slow
	allTurns  = 1 << 20
)

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// contentTypeHeader stands in for the property that other brokers have.
const contentTypeHeader = "content-type"

var carrier = bridge.Carrier{Takes: func(h bridge.Header) bool { return !strings.EqualFold(h.Name, contentTypeHeader) }}

type sink struct {
	bridge config.Bridge
	topic  string // empty if the subject gives it
	quota  throttle

	turns  *semaphore.Weighted // a send holds one, or all to be alone
	client *kgo.Client         // replaced only by the holder of all turns
}

func open(b config.Bridge, to consume.Target) (bridge.Sink, error) {
	if to.Topic != "" {
		if err := checkTopic(to.Topic); err != nil {
			return nil, err
		}
	}
	s := &sink{bridge: b, topic: to.Topic, turns: semaphore.NewWeighted(allTurns)}
	client, err := s.newProducer()
	if err != nil {
		return nil, err
	}
	s.client = client
	return s, nil
}

// newProducer returns an idempotent producer, which is franz-go's default.
func (s *sink) newProducer() (*kgo.Client, error) {
	return newClient(s.bridge, kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0), kgo.AllowIdempotentProduceCancellation(),
		kgo.ProducerBatchCompression(codecs[cmp.Or(s.bridge.Compression, "snappy")], kgo.NoCompression()), kgo.WithHooks(&s.quota))
}

func checkTopic(topic string) error {
	if !topicName.MatchString(topic) || topic == "." || topic == ".." {
		return fmt.Errorf("%.80q cannot name a Kafka topic; use 1 to 249 letters, digits, dots, - and _", topic)
	}
	return nil
}

func (s *sink) Close() { s.client.Close() }

func (s *sink) Send(ctx context.Context, d *push.Delivery) error {
	r := s.record(d)
	if bridge.CameFrom(d, s.bridge, r.Topic) {
		return bridge.ErrEcho
	}
	if err := checkTopic(r.Topic); err != nil {
		return &bridge.Failure{Err: err, Fault: bridge.Refused}
	}

	if deadline, ok := ctx.Deadline(); ok && s.quota.holds(deadline) {
		<-ctx.Done() // a record that is given up might still be written, and then again
		return bridge.ErrThrottled
	}

	began := time.Now()
	var used *kgo.Client
	err := s.holding(ctx, 1, func() error {
		used = s.client
		return s.produce(ctx, used, r)
	})
	// Kafka refuses whole batches, so only a record that is refused alone is at fault.
	// And a producer never writes to a topic that was re-created, so that takes a new one.
	recreated := errors.Is(err, kerr.UnknownTopicID)
	if recreated || badRecord(err) {
		err = s.holding(ctx, allTurns, func() error {
			if recreated && s.client == used {
				fresh, err := s.newProducer()
				if err != nil {
					return err
				}
				used.Close()
				s.client = fresh
			}
			return s.produce(ctx, s.client, r)
		})
	}
	_, answered := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
		return nil
	case !answered && s.quota.holds(began): // the wait took some of its time
		return bridge.ErrThrottled
	case ctx.Err() != nil:
		return &bridge.Failure{Err: err, Fault: bridge.Unable}
	}
	return &bridge.Failure{Err: fmt.Errorf("produce to %s: %w", r.Topic, err), Fault: s.faultOf(err)}
}

func (s *sink) faultOf(err error) bridge.Fault {
	_, answered := errors.AsType[*kerr.Error](err)
	switch {
	case badRecord(err):
		return bridge.Refused
	case !answered, isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism):
		return bridge.Down
	case s.topic == "" && isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException):
		return bridge.Unclear // a topic that is missing looks the same as an odd subject
	default:
		return bridge.Unable
	}
}

func (s *sink) record(d *push.Delivery) kgo.Record {
	r := kgo.Record{Topic: s.topic}
	parts := bridge.Parts(s.bridge, d.Subject)
	if r.Topic == "" {
		r.Topic, parts = parts[0], parts[1:]
	}
	for _, h := range carrier.Headers(d, r.Topic) {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.Name, Value: append([]byte{}, h.Value...)})
	}
	if len(parts) > 0 {
		r.Key = append([]byte{}, strings.Join(parts, "/")...) // empty is not null
	}
	if payload, contentType := d.Payload(), d.ContentType(); !d.Deleted {
		r.Value = append([]byte{}, payload...)
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: contentTypeHeader, Value: []byte(contentType)})
	}
	return r
}

func (s *sink) holding(ctx context.Context, turns int64, work func() error) error {
	if err := s.turns.Acquire(ctx, turns); err != nil {
		return err
	}
	defer s.turns.Release(turns)
	return work()
}

// produce waits for the record's acknowledgement as long as some broker answers, or has said that it will not for now.
func (s *sink) produce(ctx context.Context, client *kgo.Client, r kgo.Record) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	client.Produce(ctx, &r, func(_ *kgo.Record, err error) { done <- err })
	for {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pingAfter):
			asked := time.Now()
			if err := within(ctx, askTimeout, client.Ping); err != nil && len(done) == 0 && !s.quota.holds(asked) {
				return err
			}
		}
	}
}

func badRecord(err error) bool {
	return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
