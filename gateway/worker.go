package gateway

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A Worker takes a consumer's messages on this node. Its transport pulls them with Drain
// or Take, and no more are claimed for it until it has pulled all. It is safe for concurrent use.
type Worker struct {
	// Settings are the consumer's, as they were when the worker joined.
	Settings protocol.Settings

	dispatcher *dispatcher
	desk       *desk
	id         uint64
	channel    int64 // the id on its frames
	waker      Waker

	// Guarded by the dispatcher's lock.
	limit  int
	held   int
	outbox []*handout
	paused bool
	idle   bool  // its transport found the outbox empty, and waits to be woken
	ending error // why it gets no more
	told   bool  // its transport knows that
}

var (
	errReplaced = protocol.Errorf(protocol.Replaced, "a newer worker has taken over this exclusive consumer; consume again only to take it back")
	errHasSink  = protocol.Errorf(protocol.Conflict, "the server itself delivers this consumer's messages; define another consumer for workers")
	errNewSink  = protocol.Errorf(protocol.Conflict, "the consumer's sink has changed")
	errLeft     = protocol.Errorf(protocol.Unavailable, "the worker has left")
)

// Consume adds a client's worker to a consumer. It waits for the journal. The worker is then [Ready].
func (g *Gateway) Consume(ctx context.Context, caller *grant.Caller, id int64, want protocol.Consume, waker Waker) (*Worker, error) {
	if err := caller.MayConsume(want.Consumer); err != nil {
		return nil, err
	}
	return g.join(ctx, want, protocol.Sink{}, &Worker{channel: id, waker: waker})
}

// ConsumeFor adds a worker that delivers to the sink of a consumer, for as long as it has that sink.
func (g *Gateway) ConsumeFor(ctx context.Context, sink protocol.Sink, want protocol.Consume, waker Waker) (*Worker, error) {
	return g.join(ctx, want, sink, &Worker{waker: waker})
}

func (g *Gateway) join(ctx context.Context, want protocol.Consume, sink protocol.Sink, w *Worker) (*Worker, error) {
	id, current, err := g.findConsumer(ctx, want.Consumer)
	if err != nil {
		return nil, err
	}
	if current.Sink != sink {
		return nil, errHasSink
	}
	d := g.dispatcher
	w.dispatcher, w.Settings, w.id, w.limit = d, current.Settings, max(1, rand.Uint64()), cmp.Or(want.MaxInFlight, math.MaxInt32)
	if _, err := g.commit(ctx, entry.Join{Consumer: id, Time: clock.Millis(), Worker: w.id}); err != nil {
		return nil, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if w.desk = d.byID[id]; w.desk == nil {
		return nil, errConsumerGone
	}
	d.workers[w.id], w.desk.workers = w, append(w.desk.workers, w)
	w.review()
	return w, nil
}

// review acts on what has changed at the worker's desk. The caller holds the dispatcher's lock.
func (w *Worker) review() {
	switch k := w.desk; {
	case k.owner != 0 && k.owner != w.id:
		w.dismiss(errReplaced)
	case k.Sink != w.Settings.Sink && !w.Settings.HasSink():
		w.dismiss(errHasSink)
	case k.Sink != w.Settings.Sink:
		w.dismiss(errNewSink)
	case len(w.outbox) > 0 && w.idle:
		w.idle = false
		w.waker.Wake()
	}
}

func (w *Worker) dismiss(cause error) {
	if w.ending == nil {
		w.ending = cause
		w.waker.Wake()
		w.dispatcher.consider(w.desk)
	}
}

func (w *Worker) hungry() bool {
	return w.idle && w.ending == nil && !w.paused && w.held < w.limit
}

// next returns the next delivery, or nil. The caller holds the dispatcher's lock.
func (w *Worker) next() *protocol.Delivery {
	for len(w.outbox) > 0 {
		out := shift(&w.outbox)
		if !out.Expired() && !w.paused {
			return &out.Delivery
		}
		w.desk.returns = append(w.desk.returns, out.Receipt)
	}
	w.idle = true
	w.dispatcher.consider(w.desk)
	return nil
}

// Drain adds the frames that w is owed to out, until out is full. If the gateway has
// dismissed the worker, the last is an error.
func (w *Worker) Drain(out *protocol.Buffer) Status {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	if w.ending != nil {
		if !w.told {
			w.told = true
			out.Frame(protocol.Fail(w.ending, &w.channel, nil))
		}
		return Idle
	}
	for out.Room() > 0 {
		delivery := w.next()
		if delivery == nil {
			return Idle
		}
		out.Delivery(w.channel, delivery)
	}
	return Ready
}

// Take returns the next delivery, or nil until the Waker is woken. After an error, none will come.
func (w *Worker) Take() (*protocol.Delivery, error) {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	if w.ending != nil {
		return nil, w.ending
	}
	return w.next(), nil
}

// SetLimit changes how many messages w may hold. With zero, only what is claimed already still comes.
func (w *Worker) SetLimit(n int) {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	w.limit = n
	w.dispatcher.consider(w.desk)
}

// Pause lets w finish what it holds. It gets no more, and what is claimed and unsent goes back.
func (w *Worker) Pause() {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	w.paused = true
	w.next()
}

// Answer is [Gateway.Settle] for a sink's worker, which need not wait for the outcome:
// if the verdict is lost, the message comes again.
func (w *Worker) Answer(ctx context.Context, a protocol.Answer) error {
	a.Error = protocol.ShortError(a.Error)
	return w.dispatcher.journal.Append(ctx, entry.Settle{Time: clock.Millis(), Answer: a}, func(entry.Outcome) {})
}

// Hold asks every node to keep from sending to the worker's sink. Like Answer, it does not wait for the outcome.
func (w *Worker) Hold(ctx context.Context, h protocol.Hold) error {
	return w.dispatcher.journal.Append(ctx, entry.Hold{Consumer: w.desk.id, URL: w.Settings.Webhook.URL, Hold: h}, func(entry.Outcome) {})
}

// Allows returns an error unless the caller's grant covers w.
func (w *Worker) Allows(caller *grant.Caller) error {
	return caller.MayConsume(w.Settings.Name)
}

// Dismissed reports whether w has sent its last frame.
func (w *Worker) Dismissed() bool {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	return w.told
}

// Close ends w, and what it holds comes back after the backoff. A Drain that starts afterwards adds nothing.
func (w *Worker) Close() {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	w.ending, w.told = cmp.Or(w.ending, errLeft), true
	w.dispatcher.consider(w.desk)
}

// Settle passes a worker's verdict to the journal, with the drafts to publish if it is
// the first ack. Unless it fails at once, done is called with the outcome; it must not block.
func (g *Gateway) Settle(ctx context.Context, caller *grant.Caller, a protocol.Answer, drafts []protocol.Draft, done func(entry.Outcome)) (err error) {
	if caller.Anonymous() {
		return caller.MayConsume("")
	}
	name, ok := g.dispatcher.nameOf(a.Receipt.Consumer)
	if !ok {
		if err := g.Sync(ctx); err != nil {
			return err
		}
		name, ok = g.dispatcher.nameOf(a.Receipt.Consumer)
	}
	// One answer for both, so that made-up receipts reveal nothing.
	if !ok || caller.MayConsume(name) != nil {
		return protocol.Errorf(protocol.Forbidden, "the receipt is not from a consumer that exists and that this token's permissions.consume lists")
	}
	e := entry.Settle{Time: clock.Millis(), Answer: a}
	if len(drafts) > 0 {
		if e.Publish, err = g.check(ctx, caller, drafts); err != nil {
			return err
		}
	}
	return g.journal.Append(ctx, e, done)
}
