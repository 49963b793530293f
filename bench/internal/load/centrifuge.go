package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// Centrifuge is centrifuge's client protocol in Protocol Buffers, the cheaper of its two encodings.
type Centrifuge struct{}

// Numbers of fields in centrifuge's client.proto. A command's id is its field's number.
const (
	fieldID, fieldError                          = 1, 2
	fieldConnect, fieldSubscribe, fieldUnsub     = 4, 5, 6
	fieldChannel, fieldRecover, fieldRecoverable = 1, 3, 10
)

func (Centrifuge) socketPath() string { return "/connection/websocket?format=protobuf" }

// subscribe takes any cursor for the start of history.
func (Centrifuge) subscribe(_ int, subject, cursor string) []byte {
	request := appendBytesField(nil, fieldChannel, []byte(subject))
	if cursor != "" {
		request = appendVarintField(appendVarintField(request, fieldRecover, 1), fieldRecoverable, 1)
	}
	return clientFrame(opBinary, appendCommand(appendCommand(nil, fieldConnect, nil), fieldSubscribe, request))
}

func (Centrifuge) unsubscribe(_ int, subject string) []byte {
	return clientFrame(opBinary, appendCommand(nil, fieldUnsub, appendBytesField(nil, fieldChannel, []byte(subject))))
}

func (Centrifuge) read(payload []byte, _ *[]byte, to listener) error {
	for len(payload) > 0 {
		reply, n := protowire.ConsumeBytes(payload)
		if n < 0 {
			return fmt.Errorf("reply %q: %w", payload, protowire.ParseError(n))
		}
		if err := errors.Join(deliverAll(reply, to), hearReply(reply, to)); err != nil {
			return err
		}
		payload = payload[n:]
	}
	return nil
}

// deliverAll finds the data in a push, or in a subscribe's result, without decoding what is around it.
func deliverAll(reply []byte, to listener) error {
	for {
		start := bytes.Index(reply, []byte(dataStart))
		if start < 0 {
			return nil
		}
		end := min(start+to.dataBytes(), len(reply))
		if err := to.deliver(reply[:end]); err != nil {
			return err
		}
		reply = reply[end:]
	}
}

func hearReply(reply []byte, to listener) error {
	switch {
	case len(reply) == 0: // a ping, which an empty command answers
		to.reply(opBinary, []byte{0})
	case len(reply) < 3 || reply[0]>>3 != fieldID:
	case reply[2]>>3 == fieldError:
		return fmt.Errorf("the server sent the error %q", reply)
	case reply[1] == fieldSubscribe:
		return to.hear(synced)
	case reply[1] == fieldUnsub:
		return to.hear(unsubscribed)
	}
	return nil
}

func appendCommand(b []byte, field protowire.Number, request []byte) []byte {
	return protowire.AppendBytes(b, appendBytesField(appendVarintField(nil, fieldID, uint64(field)), field, request))
}

func appendBytesField(b []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), value)
}

func appendVarintField(b []byte, field protowire.Number, value uint64) []byte {
	return binary.AppendUvarint(protowire.AppendTag(b, field, protowire.VarintType), value)
}
