package socket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/server/admit"
)

// streamEnd follows a message's payload: the marker that its sender has removed, and an empty last block.
const streamEnd = syncMarker + "\x01" + syncMarker

var errCorrupt = errors.New("a compressed message is corrupt")

// inflate replaces the payload that has been read with its text, and completes the share.
//
// The text takes the room and the turn that it would if it had come plain. A decompressor is
// held only within that turn, and so never while a client is waited for.
func (m *received) inflate(limit sizeLimit) error {
	if m.refusal != nil {
		if err := m.share.Complete(context.Background(), false); err != nil {
			return err
		}
		m.text, _ = inflateUpTo(&m.share, m.text[:min(len(m.text), frameSlack)], frameSlack) // whatever its start gives
		return nil
	}

	stream := m.text
	if len(stream) == 0 {
		stream = append(stream, 0) // some senders leave out even the header of an empty block
	}
	stream = append(stream, streamEnd...)
	if len(stream) <= admit.FreeBytes {
		err := m.share.Complete(context.Background(), false)
		if err == nil {
			m.text, err = inflateUpTo(&m.share, stream, admit.FreeBytes)
		}
		if err != nil || len(m.text) < admit.FreeBytes {
			return err
		}
		m.share.Parsed() // it is a long request after all, and begins again as one
	}

	err := m.share.Complete(context.Background(), true)
	if err != nil {
		return err
	}
	m.text, err = inflateUpTo(&m.share, stream, limit.bytes+1)
	switch {
	case errors.Is(err, admit.ErrInboundFull):
		m.refusal, err = err, nil
	case int64(len(m.text)) > limit.bytes:
		m.refusal = fault.Errorf(fault.TooLarge, "the frame inflates to more than the limit of %d bytes (%s)", limit.bytes, limit.reason)
	}
	return err
}

// An inflater is a decompressor and its input.
type inflater struct {
	input  bytes.Reader
	reader io.Reader
}

var inflaters = sync.Pool{New: func() any { return &inflater{reader: flate.NewReader(new(bytes.Reader))} }}

// inflateUpTo returns up to maxBytes of the text of a stream. With an error, it returns what came before that.
func inflateUpTo(share *admit.Share, stream []byte, maxBytes int64) ([]byte, error) {
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	in.input.Reset(stream)
	defer in.input.Reset(nil)
	_ = in.reader.(flate.Resetter).Reset(&in.input, nil) // it cannot fail

	text, err := share.ReadAll(in.reader, maxBytes)
	if errors.Is(err, admit.ErrInboundFull) || int64(len(text)) == maxBytes {
		return text, err
	}
	if err != nil || in.input.Len() > 1+len(streamEnd) { // one byte follows a last block of the sender's own
		return text, errCorrupt
	}
	return text, nil
}
