package admit

import (
	"context"
	"io"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
)

// ErrInboundFull refuses a request before any of it has taken effect.
var ErrInboundFull = fault.Errorf(fault.Overloaded, "this node has its limit of requests in flight (limits.inbound_bytes), and you have your share of them; retry shortly")

// FreeBytes of a request need no room and no long turn, so that a ping or an ack always gets through.
const FreeBytes = 8 << 10

// A Share is what one request has of a node while it is read, parsed, and waits for the journal.
//
// Its bytes grow as the request is read, so a sender that is slow holds only what it has sent. Until it is
// complete, it may lose them to a payer who has fewer. Then it waits for its payer's turn.
type Share struct {
	limits *Limits
	payer  fair.Payer
	reader Dismisser // interrupts the reading

	holding *holding // nil until it needs room
	bytes   int64
	turn    fair.Turn
	began   time.Time // of a long turn; zero without one
}

// Begin takes room for the goroutine and the buffers of a request that has them to itself.
func (s *Share) Begin() error {
	const requestBytes = 16 << 10
	return s.Take(min(requestBytes, int(s.limits.settings.Load().Limits.BatchBytes)))
}

// Take adds bytes to the share, unless there is no room for them or the share has been taken back.
func (s *Share) Take(bytes int) error {
	switch {
	case bytes == 0:
		return nil
	case s.Lost():
		return ErrInboundFull
	case s.holding == nil:
		s.holding = &holding{Owner: s.reader}
	}
	if err := s.limits.inbound.take(s.holding, s.payer, int64(bytes)); err != nil {
		return err
	}
	s.bytes += int64(bytes)
	return nil
}

// Lost reports whether the share has been taken back, which also fails a read that waits.
func (s *Share) Lost() bool {
	return s.bytes > 0 && s.reader != nil && !s.limits.inbound.holds(s.holding, false)
}

// ReadAll reads up to maxBytes bytes.
func (s *Share) ReadAll(r io.Reader, maxBytes int64) ([]byte, error) {
	const first = 512
	content := make([]byte, 0, min(first, maxBytes))
	for {
		n, err := r.Read(content[len(content):cap(content)])
		content = content[:len(content)+n]
		size := int64(len(content))
		switch {
		case err == io.EOF || size == maxBytes:
			return content, nil
		case err != nil && s.Lost():
			return content, ErrInboundFull
		case err != nil:
			return content, err
		case len(content) == cap(content):
			grown := int(min(4*size, maxBytes))
			if grown > FreeBytes {
				if err := s.Take(grown - len(content)); err != nil {
					return content, err
				}
			}
			content = append(make([]byte, 0, grown), content...)
		}
	}
}

// Complete says that the request has been read, and waits for the turn in which to parse it. A long one keeps
// that until [Share.Submitted], so that few of a payer's are in memory in their parsed form.
func (s *Share) Complete(ctx context.Context, long bool) (err error) {
	if s.bytes > 0 && s.reader != nil && !s.limits.inbound.holds(s.holding, true) {
		return ErrInboundFull
	}
	s.reader = nil
	if !long {
		s.turn = s.limits.short.Wait(s.payer)
		return nil
	}
	if s.turn, err = s.limits.long.Take(ctx, s.payer); err != nil {
		return refuse(s.limits.meter, s.payer, err)
	}
	s.began = time.Now()
	return nil
}

// CompleteSoon is [Share.Complete] for a request that is [fair.Impatient].
func (s *Share) CompleteSoon(ctx context.Context, long bool) error {
	if !long {
		return s.Complete(ctx, false)
	}
	ctx, cancel := fair.Impatient(ctx)
	defer cancel()
	return s.Complete(ctx, true)
}

// Parsed ends the turn of a short request. It must come before anything that may wait.
func (s *Share) Parsed() {
	if s.began.IsZero() {
		s.turn.End()
	}
}

// Submitted says that the request has nothing left to do but wait.
func (s *Share) Submitted() {
	s.turn.End()
	if !s.began.IsZero() {
		s.limits.meter.Add(s.payer, fair.Use{Work: time.Since(s.began)})
		s.began = time.Time{}
	}
}

// Long reports whether the request still has the turn of a long one.
func (s *Share) Long() bool {
	return !s.began.IsZero()
}

// Yield is [Share.Submitted] for a request that has to wait for something else first. It needs no turn afterwards.
func (s *Share) Yield() (resume func(context.Context) error) {
	s.Submitted()
	return nil
}

// Release gives the share back.
func (s *Share) Release() {
	s.Submitted()
	if s.bytes != 0 {
		s.limits.inbound.give(s.holding, s.bytes)
		s.bytes = 0
	}
}
