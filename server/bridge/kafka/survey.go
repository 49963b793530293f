package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidegate/tidegate/server/bridge"
)

// What ListOffsets takes in place of a time.
const oldest, newest = -2, -1

const (
	noEpoch       = -1
	readCommitted = 1
	absent        = "absent" // the Stream of a topic that did not exist when the bridge began
)

// A partition is one of a topic as it exists now. That of a re-created topic is another.
type partition struct {
	name   string // topic/index, under which its mark is stored
	topic  string
	index  int32
	stream string // the topic's id, as last told

	topicID             [16]byte // zero if the last survey did not tell it
	leader, leaderEpoch int32
	end                 int64 // the high watermark, or -1
	resting             bool  // until the next survey
}

func partitionName(topic string, index int32) string {
	return fmt.Sprint(topic, "/", index)
}

// markOf returns where to fetch from. A partition that appeared after the bridge began is
// read from zero, so that anything which has expired in it is noticed.
func (s *source) markOf(p *partition) bridge.Mark {
	mark := s.marks[p.name]
	if mark.Stream == p.stream || p.stream == unidentified && mark.Stream != "" {
		return mark
	}
	return bridge.Mark{Stream: p.stream, Term: noEpoch}
}

// survey finds the partitions and their leaders, and returns the first marks of topics that have none.
func (s *source) survey(ctx context.Context) (records []bridge.Record, err error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(s.bridge.Read))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	var response *kmsg.MetadataResponse
	err = s.throttle.within(ctx, askTimeout, func(ctx context.Context) (err error) {
		response, err = request.RequestWith(ctx, s.client)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for its topics: %w", err)
	}

	before, refused := s.partitions, map[string]bool{}
	s.partitions, s.missing = map[string]*partition{}, nil
	for _, t := range response.Topics {
		if t.Topic == nil {
			continue
		}
		topic, stream := *t.Topic, absent
		var partitions []*partition
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			s.missing = append(s.missing, topic)
		case err != nil:
			refused[topic] = true
			s.note(topic, err)
			continue
		default:
			var renamed []bridge.Record
			stream, renamed = s.identify(ctx, t)
			records = append(records, renamed...)
			partitions = s.adopt(t, stream, before)
		}
		if _, begun := s.marks[topic]; !begun {
			records = append(records, s.begin(ctx, topic, stream, partitions)...)
		}
	}
	maps.DeleteFunc(s.troubles, func(name string, _ trouble) bool { return s.partitions[name] == nil && !refused[name] })
	return records, nil
}

// adopt enters a topic's partitions. Those that were known before stay the same objects.
func (s *source) adopt(t kmsg.MetadataResponseTopic, stream string, before map[string]*partition) (partitions []*partition) {
	for _, found := range t.Partitions {
		name := partitionName(*t.Topic, found.Partition)
		p := before[name]
		if p == nil || p.stream != stream {
			p = &partition{name: name, topic: *t.Topic, index: found.Partition, stream: stream, end: -1}
		}
		p.topicID, p.leader, p.leaderEpoch, p.resting = t.TopicID, found.Leader, found.LeaderEpoch, false
		if p.leader < 0 {
			s.fail(p, errors.New("it has no leader"))
		}
		s.partitions[name], partitions = p, append(partitions, p)
	}
	return partitions
}

// begin applies start to a topic. Its own mark comes last, once every partition has one.
func (s *source) begin(ctx context.Context, topic, stream string, partitions []*partition) (records []bridge.Record) {
	edge := int64(oldest)
	if s.bridge.Start == "new" {
		edge = newest
	}
	unmarked := slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return s.marks[p.name].Stream == stream })
	offsets, err := s.offsets(ctx, edge, unmarked...)
	for _, p := range unmarked {
		if offset, ok := offsets[p.index]; ok {
			records = append(records, s.move(topic, p.name, bridge.Mark{Stream: stream, Next: uint64(offset), Term: noEpoch}, ""))
		} else {
			s.fail(p, err)
		}
	}
	if err == nil {
		records = append(records, s.move(topic, topic, bridge.Mark{Stream: stream}, ""))
	}
	return records
}

// offsets returns one edge of some partitions of a topic, by index. With an error, some are left out.
// The newest edge lies before any open transaction.
func (s *source) offsets(ctx context.Context, edge int64, partitions ...*partition) (map[int32]int64, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	topic := kmsg.ListOffsetsRequestTopic{Topic: partitions[0].topic}
	for _, p := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.index, CurrentLeaderEpoch: p.leaderEpoch, Timestamp: edge})
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.ListOffsetsRequestTopic{topic}

	offsets := map[int32]int64{}
	err := s.throttle.within(ctx, askTimeout, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, s.client)
		if response == nil {
			return err
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode)); p.ErrorCode == 0 && p.Offset >= 0 {
					offsets[p.Partition] = p.Offset
				}
			}
		}
		return err
	})
	if len(offsets) < len(partitions) {
		return offsets, fmt.Errorf("list offsets: %w", cmp.Or(err, errLeftOut))
	}
	return offsets, nil
}
