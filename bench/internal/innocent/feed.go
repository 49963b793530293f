package innocent

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tidegate/tidegate/bench/internal/client"
)

const slowRate = 10 // messages a second

// A feedKind says what a feed carries, and how it is read.
type feedKind struct {
	subject, qos  string
	padding       int
	receiveBuffer int           // zero for the default
	pause         time.Duration // the reader stops for so long, and then reads for a quarter of that
}

var (
	liveFeed = feedKind{subject: "/t/innocent/live", qos: "guaranteed", padding: 100}
	// During a pause, more is published than the sockets hold, but only 1 MB.
	slowFeed = feedKind{subject: "/t/innocent/slow", qos: "standard", padding: 48 << 10, receiveBuffer: 32 << 10, pause: 2 * time.Second}
)

// A feed is numbered messages on one subject, with a socket that publishes them and one that receives them.
type feed struct {
	feedKind
	user           *client.User
	publisher      *client.Socket
	refusals, gaps *client.Outcomes
	book           book

	sending sync.Mutex // keeps the socket's messages in the order of their numbers
	rested  time.Time  // subscriber only: when its last pause ended
}

func (in *Innocent) openFeed(ctx context.Context, kind feedKind) (*feed, error) {
	subscriber, err := in.user.Connect(ctx, kind.receiveBuffer)
	if err != nil {
		return nil, err
	}
	if err := subscriber.Sendf(`{"op":"subscribe","id":1,"subject":"%s","snapshot":"none"}`, kind.subject); err != nil {
		return nil, err
	}
	if _, err := subscriber.Await("synced"); err != nil {
		return nil, err
	}
	f := &feed{feedKind: kind, user: in.user, refusals: &in.refusals, gaps: &in.gaps}
	if f.publisher, err = in.user.Connect(ctx, 0); err != nil {
		return nil, err
	}
	in.readers.Go(func() { f.read(ctx, subscriber, "subscriber") })
	in.readers.Go(func() { f.read(ctx, f.publisher, "WebSocket publish") })
	return f, nil
}

func (f *feed) fields(n int) string {
	return fmt.Sprintf(`"subject":"%s","qos":"%s","data":{"n":%d,"padding":"%s"}`, f.subject, f.qos, n, strings.Repeat("x", f.padding))
}

// post publishes a message over HTTP.
func (f *feed) post(ctx context.Context, due time.Time) {
	n := f.book.begin(due)
	if err := f.user.Publish(ctx, []byte("{"+f.fields(n)+"}")); err != nil && ctx.Err() == nil {
		f.book.refuse(n)
		f.refusals.Add("HTTP publish: "+client.Cause(err), 1)
	}
}

// send publishes a message on the socket.
func (f *feed) send(ctx context.Context, due time.Time) {
	f.sending.Lock()
	defer f.sending.Unlock()
	n := f.book.begin(due)
	if err := f.publisher.Sendf(`{"op":"publish","ref":%d,%s}`, n, f.fields(n)); err != nil && ctx.Err() == nil {
		f.book.refuse(n)
		f.refusals.Add("WebSocket publish: "+client.Cause(err), 1)
	}
}

func (f *feed) read(ctx context.Context, s *client.Socket, role string) {
	defer s.Close()
	for {
		frame, err := s.Read()
		if err != nil {
			if ctx.Err() == nil {
				f.refusals.Add(role+": "+client.Cause(err), 1)
			}
			return
		}
		switch op := frame.Op(); op {
		case "error":
			f.book.refuse(frame.Number("ref"))
			f.refusals.Add(role+": "+frame.Refusal().Error(), 1)
		case "behind", "resync":
			// A reader of guaranteed messages that falls behind loses nothing.
			if op == "resync" || f.qos == "standard" {
				f.gaps.Add(op, 1)
			}
		case "message":
			n := frame.Number("n")
			f.book.finish(n, time.Now())
			if f.pause > 0 {
				f.book.skipTo(n) // standard messages that have not come by now never will
				f.rest(ctx)
			}
		}
	}
}

// rest pauses if the reader has read for long enough.
func (f *feed) rest(ctx context.Context) {
	if time.Since(f.rested) < f.pause/4 {
		return
	}
	select {
	case <-time.After(f.pause):
	case <-ctx.Done():
	}
	f.rested = time.Now()
}
