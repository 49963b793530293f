package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidegate/tidegate/server/bridge"
)

const (
	fetchBytes   = 1 << 20 // a broker exceeds it only to send a single batch
	fetchWait    = 500 * time.Millisecond
	fetchTimeout = 10 * time.Second
)

var errLeftOut = errors.New("the broker's answer left the partition out")

// A fetch is one request to one broker, and then its answer.
type fetch struct {
	leader  int32
	from    map[*partition]bridge.Mark
	request *kmsg.FetchRequest

	response *kmsg.FetchResponse
	err      error
}

// plan returns a fetch for each idle broker that leads something.
func (s *source) plan() (fetches []*fetch) {
	led := map[int32][]*partition{}
	for _, p := range s.partitions {
		if !p.resting && !s.busy[p.leader] {
			led[p.leader] = append(led[p.leader], p)
		}
	}
	for leader, partitions := range led {
		// A broker fills its answer in order, so a fixed one would starve the last partitions.
		rand.Shuffle(len(partitions), func(i, j int) { partitions[i], partitions[j] = partitions[j], partitions[i] })
		f := &fetch{leader: leader, from: map[*partition]bridge.Mark{}, request: kmsg.NewPtrFetchRequest()}
		f.request.MinBytes, f.request.MaxBytes, f.request.MaxWaitMillis = 1, fetchBytes, int32(fetchWait.Milliseconds())
		f.request.IsolationLevel, f.request.SessionEpoch = readCommitted, -1 // no session
		for _, p := range partitions {
			f.add(p, s.markOf(p))
		}
		fetches = append(fetches, f)
	}
	return fetches
}

func (f *fetch) add(p *partition, from bridge.Mark) {
	f.from[p] = from
	i := slices.IndexFunc(f.request.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == p.topic })
	if i < 0 {
		i = len(f.request.Topics)
		f.request.Topics = append(f.request.Topics, kmsg.FetchRequestTopic{Topic: p.topic, TopicID: p.topicID})
	}
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.CurrentLeaderEpoch, asked.PartitionMaxBytes = p.index, p.leaderEpoch, fetchBytes
	asked.FetchOffset, asked.LastFetchedEpoch = int64(from.Next), int32(from.Term)
	f.request.Topics[i].Partitions = append(f.request.Topics[i].Partitions, asked)
	if p.end < 0 { // so that the lag is known at once
		f.request.MaxWaitMillis = 0
	}
}

// A fetchByName is a request in the last version that names topics, for those whose id is not known.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return 12 }

func (f *fetch) send(ctx context.Context, client *kgo.Client, quota *throttle) {
	var request kmsg.Request = f.request
	if slices.ContainsFunc(f.request.Topics, func(t kmsg.FetchRequestTopic) bool { return t.TopicID == [16]byte{} }) {
		request = fetchByName{f.request}
	}
	f.err = quota.within(ctx, fetchTimeout, func(ctx context.Context) error {
		response, err := client.Broker(int(f.leader)).Request(ctx, request)
		if err != nil {
			return err
		}
		f.response = response.(*kmsg.FetchResponse)
		return kerr.ErrorForCode(f.response.ErrorCode)
	})
}

// answerFor returns nil if there is none. Brokers name a topic by its id since Kafka 3.1.
func (f *fetch) answerFor(p *partition) *kmsg.FetchResponseTopicPartition {
	if f.err != nil {
		return nil
	}
	for _, t := range f.response.Topics {
		if t.Topic != p.topic && (t.Topic != "" || t.TopicID != p.topicID) {
			continue
		}
		for i := range t.Partitions {
			if t.Partitions[i].Partition == p.index {
				return &t.Partitions[i]
			}
		}
	}
	return nil
}

// take returns what a fetch has brought, and moves the marks past it.
func (s *source) take(ctx context.Context, f *fetch) (records []bridge.Record, failed bool) {
	unpack := &budget{Decompressor: s.decompressor, left: unpackedBytes}
	for p, from := range f.from {
		if s.partitions[p.name] != p || s.markOf(p) != from { // it is gone, or another leader has answered since
			continue
		}
		var got []bridge.Record
		err := cmp.Or(f.err, errLeftOut)
		answer := f.answerFor(p)
		if answer != nil {
			got, err = s.interpret(ctx, p, from, answer, unpack)
		} else if f.err == nil && f.response.ThrottleMillis > 0 { // a client over its quota gets an empty answer
			continue
		}
		if err != nil {
			s.fail(p, err)
			failed = true
			continue
		}
		delete(s.troubles, p.name)
		records = append(records, s.confirm(p)...)
		if len(got) > 0 {
			s.marks[p.name] = got[len(got)-1].Mark
		}
		if len(records) == 0 {
			records = got
		} else {
			records = append(records, got...)
		}
	}
	return records, failed
}

// confirm stores the id of a topic that is new or re-created. That waits until a leader has
// answered for it, since a survey may come from a broker that is behind.
func (s *source) confirm(p *partition) []bridge.Record {
	known, begun := s.marks[p.topic]
	if !begun || known.Stream == p.stream {
		return nil
	}
	var problem string
	if known.Stream != absent {
		problem = "the topic was deleted and created again; what was unread in the old one is lost, and the new one is read from its beginning"
	}
	return []bridge.Record{s.move(p.topic, p.topic, bridge.Mark{Stream: p.stream}, problem)}
}

func (s *source) interpret(ctx context.Context, p *partition, from bridge.Mark, answer *kmsg.FetchResponseTopicPartition, unpack kgo.Decompressor) ([]bridge.Record, error) {
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return s.relocate(ctx, p, from)
	case err != nil:
		return nil, err
	case answer.DivergingEpoch.EndOffset >= 0:
		return truncated(p, from, answer.DivergingEpoch.EndOffset, answer.DivergingEpoch.Epoch), nil
	}
	p.end = answer.HighWatermark
	return decode(p, from, answer, unpack)
}

// relocate finds the nearest place to go on from, for a mark that the log does not have.
func (s *source) relocate(ctx context.Context, p *partition, from bridge.Mark) ([]bridge.Record, error) {
	offsets, err := s.offsets(ctx, oldest, p)
	if err != nil {
		return nil, err
	}
	first := offsets[p.index]
	if first > int64(from.Next) {
		return gap(p, first, noEpoch, fmt.Sprintf("offsets %d to %d expired before they were read", from.Next, first-1)), nil
	}
	if offsets, err = s.offsets(ctx, newest, p); err != nil {
		return nil, err
	}
	return truncated(p, from, offsets[p.index], noEpoch), nil
}

func truncated(p *partition, from bridge.Mark, end int64, epoch int32) []bridge.Record {
	end = min(end, int64(from.Next))
	return gap(p, end, epoch, fmt.Sprintf("the log was truncated, so Kafka has lost records that were published here; reading goes on at offset %d instead of %d", end, from.Next))
}

// gap returns the record that moves a partition's mark without a message.
func gap(p *partition, next int64, epoch int32, problem string) []bridge.Record {
	mark := bridge.Mark{Stream: p.stream, Next: uint64(next), Term: int64(epoch)}
	return []bridge.Record{{Origin: p.topic, Partition: p.name, Mark: mark, Problem: problem}}
}
