package kafka

import (
	"context"
	"encoding/base64"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidegate/tidegate/server/bridge"
)

// A topic's id tells it from an earlier one of the same name. But brokers before Kafka 2.8 have none, and
// during an upgrade only some tell it. So only one id in place of another means that a topic was re-created.

// unidentified is the Stream of a topic whose id has never been told.
var unidentified = streamOf([16]byte{})

// streamOf returns an id as Kafka's tools print it.
func streamOf(id [16]byte) string {
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// identify returns the Stream under which to read a topic. If its id is told for the
// first time, it also returns the records that enter the id in the marks.
func (s *source) identify(ctx context.Context, t kmsg.MetadataResponseTopic) (stream string, _ []bridge.Record) {
	topic, told := *t.Topic, streamOf(t.TopicID)
	known, begun := s.marks[topic]
	switch {
	case !begun || known.Stream == absent:
		return told, nil
	case told == unidentified:
		return known.Stream, nil
	case known.Stream != unidentified:
		return told, nil
	}

	var partitions []*partition
	for _, found := range t.Partitions {
		p := &partition{name: partitionName(topic, found.Partition), topic: topic, index: found.Partition, leaderEpoch: found.LeaderEpoch}
		if s.marks[p.name].Stream == unidentified {
			partitions = append(partitions, p)
		}
	}
	ends, err := s.offsets(ctx, newest, partitions...)
	if err != nil {
		return unidentified, nil // until the next survey
	}
	shorter := func(p *partition) bool { return ends[p.index] < int64(s.marks[p.name].Next) }
	if slices.ContainsFunc(partitions, shorter) {
		return told, nil // it is not the topic that was read
	}

	var records []bridge.Record
	for _, p := range partitions {
		mark := s.marks[p.name]
		mark.Stream = told
		records = append(records, s.move(topic, p.name, mark, ""))
	}
	return told, append(records, s.move(topic, topic, bridge.Mark{Stream: told}, ""))
}
