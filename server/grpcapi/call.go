package grpcapi

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/session"
)

// A call is a request from a known caller, to a host that is ready. The gateway checks the caller's grant.
type call struct {
	*session.Host
	caller *grant.Caller
	from   netip.Addr

	request  *http.Request
	body     body
	response response
	release  func() // ends the count of a large answer; may be nil
}

type callKey struct{}

func callOf(ctx context.Context) *call {
	return ctx.Value(callKey{}).(*call)
}

func (c *call) finish() {
	c.response.finish()
	c.body.share.Release()
	if c.release != nil {
		c.release()
	}
}

// A body is the requests of a call. Each counts against the node's budget as it is read.
type body struct {
	call   *call
	source io.ReadCloser

	streamed *bufio.Reader // over source; nil unless the call has many requests
	share    admit.Share   // of the request that is being read
	size     int           // of the same
}

// freeBytes of a request need no room in the budget, so that an ack always gets through.
const freeBytes = 8 << 10

func (b *body) Read(p []byte) (n int, err error) {
	if b.streamed != nil {
		n, err = b.streamed.Read(p)
	} else {
		n, err = b.source.Read(p)
	}
	before := b.size
	if b.size += n; b.size <= freeBytes {
		return n, err
	}
	if b.streamed != nil && before <= freeBytes { // or one that is never finished would keep its share for good
		b.call.response.setReadDeadline(time.Now().Add(b.call.Config.Limits.BodyTimeout))
	}
	if full := b.share.Take(n); full != nil {
		return 0, statusOf(fault.Public(full), "")
	}
	return n, err
}

func (b *body) Close() error {
	return b.source.Close()
}

// stream prepares for many requests, with any time between them. HTTP/2 makes each read dear, so it reads ahead.
func (b *body) stream() {
	b.streamed = bufio.NewReaderSize(b.source, 16<<10)
	b.call.response.setReadDeadline(time.Time{})
}

// next ends one of many requests, and returns its share.
func (b *body) next() admit.Share {
	if b.size > freeBytes {
		b.call.response.setReadDeadline(time.Time{})
	}
	share := b.share
	b.share, b.size = b.call.Limits.Share(b.call.caller), 0
	return share
}

// A response is the answers of a call. Any goroutine may dismiss it.
type response struct {
	http.ResponseWriter
	gathering bool // the library's writes wait in gathered, so that many messages share one frame and one flush
	gathered  []byte

	mu    sync.Mutex
	final bool // the deadline is the last, or the handler has returned
}

func (r *response) Write(p []byte) (int, error) {
	if !r.gathering {
		return r.ResponseWriter.Write(p)
	}
	r.gathered = append(r.gathered, p...)
	return len(p), nil
}

// Flush implements [http.Flusher].
func (r *response) Flush() {
	if !r.gathering {
		_ = http.NewResponseController(r.ResponseWriter).Flush() // fails only if the client has gone
	}
}

// sendGathered waits for as long as the client's flow control holds it back.
func (r *response) sendGathered() error {
	_, err := r.ResponseWriter.Write(r.gathered)
	r.gathered = keepIfSmall(r.gathered)
	return cmp.Or(err, http.NewResponseController(r.ResponseWriter).Flush())
}

// keepIfSmall empties a buffer, and lets go of one that a large message has left.
func keepIfSmall(buffer []byte) []byte {
	if cap(buffer) > 4*writeBytes {
		return nil
	}
	return buffer[:0]
}

// Dismiss implements [admit.Dismisser].
func (r *response) Dismiss(uint16, error) {
	r.setWriteDeadline(time.Now(), true)
}

// The deadlines fail only if the client has gone.

func (r *response) setReadDeadline(t time.Time) {
	_ = http.NewResponseController(r.ResponseWriter).SetReadDeadline(t)
}

func (r *response) setWriteDeadline(t time.Time, final bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.final {
		r.final = final
		_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(t)
	}
}

func (r *response) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.final = true
}
