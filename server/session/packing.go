package session

import (
	"bytes"
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/push"
)

// quickBytes is the most that is packed by a goroutine that serves other clients too.
const quickBytes = 16 << 10

// A Packer makes the frames of one turn smaller, for a subscription that has asked for "compress".
// Sessions share it. In both methods, frames may lie in the spare capacity of dst.
type Packer interface {
	// Pack appends to dst what stands for frames, and is no longer than they are.
	Pack(dst, frames []byte) []byte
	// PackCheaply is Pack if that takes next to no time, as when another client has had the same. If not, it changes nothing.
	PackCheaply(dst, frames []byte) (packed []byte, ok bool)
}

// A longTurn is frames that have left their subscription, and wait for a goroutine that has the time to pack them.
type longTurn struct {
	frames  []byte
	release func() // of their room in [admit.Outbound]
}

// packTurn packs what out has from start on. If that would take long, it moves those
// frames to the outbox instead and reports false. [Session.packLongTurn] must then come next.
func (s *Session) packTurn(out *push.Buffer, start int) (done bool) {
	packer, dst, frames := s.Outbox.codec.Packer, out.Bytes[:start], out.Bytes[start:]
	packed, ok := packer.PackCheaply(dst, frames)
	switch {
	case ok:
	case len(frames) <= quickBytes:
		began := time.Now()
		packed = packer.Pack(dst, frames)
		s.host.Gateway.Usage.Add(s.Payer(), fair.Use{Work: time.Since(began)})
	default:
		s.Outbox.long = &longTurn{bytes.Clone(frames), s.host.Limits.Outbound.Hold(s, s.Payer(), len(frames))}
		out.Bytes = dst
		return false
	}
	out.Limit -= len(out.Bytes) - len(packed) // a write is measured before it is packed
	out.Bytes = packed
	return true
}

// packLongTurn adds to out what [Session.packTurn] has put off.
func (s *Session) packLongTurn(out *push.Buffer) {
	out.Bytes = s.packSlowly(out.Bytes, s.Outbox.long.frames)
	s.Outbox.dropLongTurn()
}

// packSlowly is [Packer.Pack] in the payer's turn, for which it may wait.
func (s *Session) packSlowly(dst, frames []byte) []byte {
	packer := s.Outbox.codec.Packer
	if packed, ok := packer.PackCheaply(dst, frames); ok {
		return packed
	}
	_ = s.host.Gateway.Usage.Scan(context.Background(), s.Payer(), func() error {
		dst = packer.Pack(dst, frames)
		return nil
	})
	return dst
}

func (o *Outbox) dropLongTurn() {
	if o.long != nil {
		o.long.release()
		o.long = nil
	}
}
