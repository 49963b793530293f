package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidegate/tidegate/server/bridge"
)

// Compression makes the size of a fetch no bound on memory.
const (
	unpackedBytes = 8 << 20  // past this, the rest of an answer is left for the next fetch
	maxBatchBytes = 64 << 20 // a larger batch is skipped, with a note
)

var errSpent = errors.New("enough has been decompressed")

// A budget is a decompressor that stops after so many bytes.
type budget struct {
	kgo.Decompressor
	left int
}

func (b *budget) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.left <= 0 {
		return nil, errSpent
	}
	unpacked, err := b.Decompressor.Decompress(packed, codec)
	b.left -= len(unpacked)
	return unpacked, err
}

// decode returns the committed records of an answer. The last mark is past all that was read,
// be it aborted, compacted away or a transaction's marker.
func decode(p *partition, from bridge.Mark, answer *kmsg.FetchResponseTopicPartition, unpack kgo.Decompressor) ([]bridge.Record, error) {
	options := kgo.ProcessFetchPartitionOpts{Offset: int64(from.Next), IsolationLevel: kgo.ReadCommitted(), Topic: p.topic, Partition: p.index}
	fetched, next := kgo.ProcessFetchPartition(options, answer, unpack, nil)
	if large, ok := errors.AsType[*kgo.ErrDecompressTooLarge](fetched.Err); ok {
		problem := fmt.Sprintf("offsets %d to %d are one batch of more than %d MiB", large.Offset, large.NextOffset-1, maxBatchBytes>>20)
		return gap(p, large.NextOffset, large.Epoch, problem), nil
	}
	if fetched.Err != nil && !errors.Is(fetched.Err, errSpent) {
		return nil, fmt.Errorf("decode from offset %d: %w", from.Next, fetched.Err)
	}

	records, reached := make([]bridge.Record, len(fetched.Records), len(fetched.Records)+1), int64(from.Next)
	for i, r := range fetched.Records {
		records[i], reached = convert(p, r), r.Offset+1
	}
	if next > reached {
		records = append(records, gap(p, next, epochBefore(answer.RecordBatches, next), "")...)
	}
	return records, nil
}

func convert(p *partition, r *kgo.Record) bridge.Record {
	parts := append(make([]string, 0, 8), p.topic)
	if r.Key != nil {
		for part := range strings.SplitSeq(string(r.Key), "/") {
			parts = append(parts, part)
		}
	}
	record := bridge.Record{
		Origin: p.topic, Path: bridge.Path(parts...), Payload: r.Value, Deleted: r.Value == nil,
		Partition: p.name, Mark: bridge.Mark{Stream: p.stream, Next: uint64(r.Offset + 1), Term: int64(r.LeaderEpoch)},
	}
	var headers []bridge.Header
	for _, h := range r.Headers {
		if h.Key == bridge.EchoHeader {
			record.Echo = string(h.Value)
		} else if h.Value != nil {
			headers = append(headers, bridge.Header{Name: h.Key, Value: string(h.Value)})
		}
	}
	if record.Echo != "" { // then the content type is a sink's, and no publisher's
		headers = slices.DeleteFunc(headers, func(h bridge.Header) bool { return h.Name == contentTypeHeader })
	}
	record.Headers = bridge.MessageHeaders(headers)
	return record
}

// epochBefore returns the leader epoch of the last batch that starts before next.
// franz-go tells it only for the records that it keeps.
func epochBefore(batches []byte, next int64) int32 {
	const lengthAt, epochAt, magicAt = 8, 12, 16
	epoch := int32(noEpoch)
	for len(batches) > magicAt && int64(binary.BigEndian.Uint64(batches)) < next {
		epoch = noEpoch
		if batches[magicAt] >= 2 { // older formats have none
			epoch = int32(binary.BigEndian.Uint32(batches[epochAt:]))
		}
		size := epochAt + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
		batches = batches[min(size, int64(len(batches))):]
	}
	return epoch
}
