package socket

import (
	"bytes"
	"errors"
	"io"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/server/admit"
)

// A received is one message from a client, and the share that it holds.
type received struct {
	text    []byte
	binary  bool
	refusal error // why text is only its start, which is enough to address the error
	share   admit.Share
}

// A sizeLimit is the most that a message may hold, and the words that explain it to a client.
type sizeLimit struct {
	bytes  int64
	reason string
}

// read takes the whole payload from the socket, and keeps as much of it as it may.
// The rest is never inflated, so dropping it costs no more than sending it did.
func (m *received) read(content io.Reader, limit sizeLimit) (err error) {
	m.text, err = m.share.ReadAll(content, limit.bytes)
	if errors.Is(err, admit.ErrInboundFull) {
		m.text, m.refusal, err = bytes.Clone(m.text[:min(len(m.text), frameSlack)]), err, nil
		m.share.Release()
	}
	if err != nil || int64(len(m.text)) < limit.bytes && m.refusal == nil {
		return err
	}
	excess, err := io.Copy(io.Discard, content)
	if excess > 0 && m.refusal == nil {
		m.refusal = fault.Errorf(fault.TooLarge, "the frame is %d bytes; the limit is %d (%s)", limit.bytes+excess, limit.bytes, limit.reason)
	}
	return err
}
