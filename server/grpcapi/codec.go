package grpcapi

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tidegate/tidegate/internal/wire"
)

// boundedCodec is protobuf, for requests whose lists are not too long. Two bytes can stand for a
// whole message in memory, so the size of a request alone would be no bound.
type boundedCodec struct{}

func (boundedCodec) Name() string { return "proto" }

func (c boundedCodec) Marshal(v any) ([]byte, error) {
	return c.MarshalAppend(nil, v)
}

func (boundedCodec) MarshalAppend(dst []byte, v any) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(dst, v.(proto.Message))
}

func (boundedCodec) Unmarshal(data []byte, v any) error {
	m, left := v.(proto.Message), allowance{messages: wire.MaxBatchMessages, texts: 100_000}
	if len(data) > 2*left.messages && !left.covers(data, m.ProtoReflect().Descriptor()) {
		return fmt.Errorf("the request has more than %d messages, or too many patterns; split it", wire.MaxBatchMessages)
	}
	return proto.Unmarshal(data, m)
}

// An allowance is how many more items the lists of a request may have.
type allowance struct{ messages, texts int }

// covers counts the items of an encoded message off. It leaves what is malformed to the parser.
func (a *allowance) covers(data []byte, kind protoreflect.MessageDescriptor) bool {
	for len(data) > 0 && a.messages >= 0 && a.texts >= 0 {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		if field := kind.Fields().ByNumber(number); field != nil && wireType == protowire.BytesType {
			inner := field.Message()
			if field.IsList() && inner == nil {
				a.texts--
			} else if field.IsList() {
				a.messages--
			}
			if inner != nil {
				_, _, tag := protowire.ConsumeTag(data)
				value, _ := protowire.ConsumeBytes(data[tag:])
				a.covers(value, inner)
			}
		}
		data = data[size:]
	}
	return a.messages >= 0 && a.texts >= 0
}
