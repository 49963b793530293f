package load

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of fields and values in tidegate.proto. Generated code would cost the load more than the server.
const (
	requestMessages = 1
	draftSubject    = 1
	draftJSON       = 2
	draftQoS        = 5
	responseResults = 1
	resultDuplicate = 4
)

var qosNumbers = map[string]uint64{"guaranteed": 1, "standard": 2}

// grpcPrefix is the size of what stands before a message of gRPC: a flag for compression, and its length.
const grpcPrefix = 5

// A requestEncoder writes PublishRequests, without a batch's Keys and Options.
type requestEncoder struct {
	batch       Batch
	head        string
	text, draft []byte
}

// append appends the request that starts with the given stamp, after its prefix.
func (e *requestEncoder) append(b []byte, s Stamp) []byte {
	start, qos := len(b), qosNumbers[e.batch.QoS]
	b = append(b, make([]byte, grpcPrefix)...)
	for range e.batch.Size {
		e.text = e.batch.appendSubject(e.text[:0], e.batch.SubjectNumber(s))
		e.draft = appendField(e.draft[:0], draftSubject, e.text)
		e.text = s.appendAfter(e.text[:0], e.head)
		e.draft = appendField(e.draft, draftJSON, e.text)
		e.draft = protowire.AppendVarint(protowire.AppendTag(e.draft, draftQoS, protowire.VarintType), qos)
		b = appendField(b, requestMessages, e.draft)
		s.Counter++
	}
	binary.BigEndian.PutUint32(b[start+1:], uint32(len(b)-start-grpcPrefix))
	return b
}

func appendField(b []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), value)
}

// cutMessage returns the first message of a stream's bytes, if all of it is there.
func cutMessage(b []byte) (message, rest []byte, ok bool) {
	if len(b) < grpcPrefix {
		return nil, b, false
	}
	end := grpcPrefix + int(binary.BigEndian.Uint32(b[1:]))
	if len(b) < end {
		return nil, b, false
	}
	return b[grpcPrefix:end], b[end:], true
}

var errMalformed = errors.New("the answer is no PublishResponse")

// checkResponse verifies that a PublishResponse shows so many messages to be new.
func checkResponse(b []byte, size int) error {
	fresh := 0
	for len(b) > 0 {
		number, _, tag := protowire.ConsumeTag(b)
		if number != responseResults {
			return errMalformed
		}
		result, n := protowire.ConsumeBytes(b[tag:])
		if n < 0 {
			return errMalformed
		}
		b = b[tag+n:]
		for fresh++; len(result) > 0; result = result[n:] {
			if number, _, n = protowire.ConsumeField(result); n < 0 {
				return errMalformed
			}
			if number == resultDuplicate { // false is never sent
				fresh--
			}
		}
	}
	if fresh != size {
		return fmt.Errorf("the server took %d of a batch of %d as new", fresh, size)
	}
	return nil
}
