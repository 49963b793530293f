package admit

import (
	"container/list"
	"io"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
)

// ErrInboundFull refuses a request before any of it has taken effect.
var ErrInboundFull = fault.Errorf(fault.Overloaded, "this node has its limit of requests in flight (limits.inbound_bytes); retry shortly")

// A Share is what one request has of the budget for those that are being read or wait for
// the journal. It grows as the request is read, so a sender that is slow holds only what it has sent.
type Share struct {
	used  *atomic.Int64 // by all shares of the budget
	limit int64
	bytes int64
}

// Take adds to the share, and reports an error if the budget is then overdrawn.
func (s *Share) Take(bytes int) error {
	s.bytes += int64(bytes)
	if s.used.Add(int64(bytes)) > s.limit {
		return ErrInboundFull
	}
	return nil
}

// ReadAll reads up to maxBytes bytes. The first few need no room, so a ping or an ack always gets through.
func (s *Share) ReadAll(r io.Reader, maxBytes int64) ([]byte, error) {
	const first, free = 512, 8 << 10
	content := make([]byte, 0, min(first, maxBytes))
	for {
		n, err := r.Read(content[len(content):cap(content)])
		content = content[:len(content)+n]
		size := int64(len(content))
		switch {
		case err == io.EOF || size == maxBytes:
			return content, nil
		case err != nil:
			return content, err
		case len(content) == cap(content):
			grown := int(min(4*size, maxBytes))
			if grown > free {
				if err := s.Take(grown - len(content)); err != nil {
					return content, err
				}
			}
			content = append(make([]byte, 0, grown), content...)
		}
	}
}

// Release gives the share back.
func (s *Share) Release() {
	if s.bytes != 0 {
		s.used.Add(-s.bytes)
		s.bytes = 0
	}
}

// Outbound bounds the bytes of the writes that wait for their peers. Past it, the one that has waited longest loses its connection.
type Outbound struct {
	limit *config.Bytes

	mu     sync.Mutex
	used   int64
	writes list.List // of *write, oldest first
}

type write struct {
	client Dismisser
	bytes  int64 // zero once it no longer counts
}

var errOutboundFull = fault.Errorf(fault.Overloaded, "this node holds too much for slow readers (limits.outbound_bytes), and you had waited longest; reconnect with your cursor")

// Hold counts a write until the function that it returns is called.
func (o *Outbound) Hold(client Dismisser, bytes int) (release func()) {
	var losers []Dismisser
	o.mu.Lock()
	held := o.writes.PushBack(&write{client, int64(bytes)})
	for o.used += int64(bytes); o.used > int64(*o.limit) && o.writes.Front() != held; {
		losers = append(losers, o.drop(o.writes.Front()))
	}
	o.mu.Unlock()

	for _, loser := range losers {
		loser.Dismiss(wire.CloseOverloaded, errOutboundFull)
	}
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.drop(held)
	}
}

func (o *Outbound) drop(e *list.Element) Dismisser {
	w := o.writes.Remove(e).(*write)
	o.used, w.bytes = o.used-w.bytes, 0
	return w.client
}

// Waiting returns how many writes wait, and their bytes.
func (o *Outbound) Waiting() (writes int, bytes int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.writes.Len(), o.used
}
