package load

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

// viewOptions are those that the SDK's view asks for by itself.
const viewOptions = `"compress":true,"delta":true,"conflate_ms":16`

// Viewers are connections that each keep one window. Only one goroutine may call their methods.
type Viewers struct {
	*readers
	all []*Viewer
}

// NewViewers returns a set without viewers. The caller must close it.
func NewViewers() *Viewers {
	return &Viewers{readers: newReaders()}
}

// A Viewer is one of [Viewers].
type Viewer struct {
	*socket
	set *Viewers
	// observe is given the texts that a result is the first to show, if there are any.
	observe func(changed [][]byte, at time.Time)

	mu       sync.Mutex // guards the rest
	window   window
	atTop    bool
	leaving  bool          // the frames that come are of the query before
	answered chan struct{} // nil unless the first result is awaited
}

// Add connects a viewer that has no query yet.
func (s *Viewers) Add(ctx context.Context, addr, token string, observe func(changed [][]byte, at time.Time)) (*Viewer, error) {
	server := At(addr)
	server.Deflate = true
	socket, err := dialSocket(ctx, server, new(net.Dialer))
	if err != nil {
		return nil, err
	}
	v := &Viewer{socket: socket, set: s, observe: observe}
	s.all = append(s.all, v)
	s.running.Go(func() { s.fail(v.read(v.handle)) })
	return v, v.write(opText, connectRequest(token))
}

// Until waits for a condition, unless a viewer fails.
func (s *Viewers) Until(ctx context.Context, condition func() bool) error {
	return s.until(ctx, condition)
}

// Close closes the connections.
func (s *Viewers) Close() {
	for _, v := range s.all {
		v.close()
	}
	s.running.Wait()
}

// Show replaces the viewer's query, which is the fields of a subscribe frame, and waits for its first result.
func (v *Viewer) Show(ctx context.Context, query string, offset int) error {
	answered := make(chan struct{})
	v.mu.Lock()
	v.leaving, v.atTop, v.answered = true, offset == 0, answered
	v.mu.Unlock()
	subscribe := fmt.Appendf(nil, `{"op":"subscribe","id":1,%s,%s}`, query, viewOptions)
	if err := v.send(appendClientFrame(clientFrame(opText, unsubscribeRequest(1)), opText, subscribe)); err != nil {
		return err
	}
	return wait(ctx, v.set.readers, answered)
}

// Total returns that of the latest result.
func (v *Viewer) Total() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.window.total
}

// Shows reports whether the latest result has exactly these texts and this total.
func (v *Viewer) Shows(texts []string, total int) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.window.total == total && slices.EqualFunc(v.window.rows, texts, func(r row, text string) bool { return string(r.text) == text })
}

func (v *Viewer) handle(frame []byte, at time.Time) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case bytes.HasPrefix(frame, []byte(messagePrefix)):
		return v.window.add(frame)
	case bytes.HasPrefix(frame, []byte(`{"op":"window",`)):
		changed, err := v.window.finish(frame, v.atTop)
		if v.answered != nil && !v.leaving {
			close(v.answered)
			v.answered = nil
		} else if len(changed) > 0 {
			v.observe(changed, at)
		}
		return err
	case bytes.HasPrefix(frame, []byte(`{"op":"unsubscribed",`)):
		v.window, v.leaving = window{}, false
		return nil
	default:
		_, _, err := parseEvent(frame)
		return err
	}
}
