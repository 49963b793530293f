package dispatch

import (
	"cmp"
	"context"
	"math/rand/v2"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/fifo"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
)

// A Worker takes a consumer's messages on this node. Its transport pulls them with Drain
// or Take, and no more are claimed for it until it has pulled all. It is safe for concurrent use.
type Worker struct {
	// Settings are the consumer's, as they were when the worker joined.
	Settings *consume.Settings
	// Dropped is how many messages the consumer had ever dropped by then.
	Dropped uint64

	dispatcher *Dispatcher
	view       *consumerView
	id         uint64
	channel    int64 // the id on its frames
	waker      push.Waker

	// Guarded by the dispatcher's lock.
	joined   bool // its Join has been applied
	served   bool // a claim for it could get somewhere
	replaced bool
	limit    int
	held     int
	outbox   []*pendingDelivery
	loss     consumer.Loss // that it has yet to be told of
	paused   bool
	idle     bool  // its transport found the outbox empty, and waits to be woken
	ending   error // why it gets no more
	told     bool  // its transport knows that
}

var (
	errReplaced = fault.Errorf(fault.Replaced, "a newer worker has taken over this exclusive consumer; consume again only to take it back")
	errHasSink  = fault.Errorf(fault.Conflict, "the server itself delivers this consumer's messages; define another consumer for workers")
	errNewSink  = fault.Errorf(fault.Conflict, "the consumer's sink has changed")
	errLeft     = fault.Errorf(fault.Unavailable, "the worker has left")
)

// WorkerOptions say what kind of worker joins a consumer.
type WorkerOptions struct {
	Payer       fair.Payer
	Channel     int64        // the id on its frames
	Sink        consume.Sink // that it delivers to, for as long as the consumer has it; none for a client's worker
	MaxInFlight int          // zero leaves it to the consumer
	Waker       push.Waker
}

// Join adds a worker to the consumer that [Directory.Find] has returned. It waits for the journal.
func (d *Dispatcher) Join(ctx context.Context, id uint64, current *consume.Settings, options WorkerOptions) (*Worker, error) {
	if current.Sink != options.Sink {
		return nil, errHasSink
	}
	w := &Worker{
		Settings: current, dispatcher: d, id: max(1, rand.Uint64()),
		channel: options.Channel, waker: options.Waker, limit: cmp.Or(options.MaxInFlight, consumer.NoLimit),
	}
	d.add(id, w) // first, since it is the batch with the entry that shows the consumer to the view
	join := entry.Urgent{Entry: entry.Join{Consumer: id, Time: clock.Millis(), Worker: w.id}}
	if _, err := journal.Commit(ctx, d.journal, entry.Charged{Entry: join, Payer: options.Payer}); err != nil {
		w.Close()
		return nil, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	w.joined, w.Dropped = true, w.view.dropped
	w.review()
	return w, nil
}

func (d *Dispatcher) add(id uint64, w *Worker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.views[id] == nil {
		d.views[id] = &consumerView{id: id, settings: w.Settings}
	}
	w.view = d.views[id]
	d.workers[w.id], w.view.workers = w, append(w.view.workers, w)
}

// review acts on what has changed at the worker's consumer. The caller holds the dispatcher's lock.
func (w *Worker) review() {
	switch v := w.view; {
	case !w.joined:
	case v.gone:
		w.dismiss(consumer.ErrGone)
	case w.replaced:
		w.dismiss(errReplaced)
	case v.settings.Sink != w.Settings.Sink && !w.Settings.HasSink():
		w.dismiss(errHasSink)
	case v.settings.Sink != w.Settings.Sink:
		w.dismiss(errNewSink)
	case w.idle && (len(w.outbox) > 0 || w.loss.Count > 0):
		w.idle = false
		w.waker.Wake()
	}
}

func (w *Worker) dismiss(cause error) {
	if w.ending == nil {
		w.ending = cause
		w.waker.Wake()
		w.dispatcher.consider(w.view)
	}
}

func (w *Worker) hungry() bool {
	return w.served && w.hasRoom()
}

func (w *Worker) hasRoom() bool {
	return w.idle && w.ending == nil && !w.paused && w.held < w.limit
}

// next returns the next delivery, or nil. The caller holds the dispatcher's lock.
func (w *Worker) next() *push.Delivery {
	for len(w.outbox) > 0 {
		out := fifo.Pop(&w.outbox)
		if !out.Expired() && !w.paused {
			return &out.Delivery
		}
		w.view.returns = append(w.view.returns, out.Receipt)
	}
	w.idle = true
	w.dispatcher.consider(w.view)
	return nil
}

// Drain adds the frames that w is owed to out, until out is full. If the dispatcher has
// dismissed the worker, the last is an error.
func (w *Worker) Drain(out *push.Buffer) push.Status {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	if w.ending != nil {
		if !w.told {
			w.told = true
			out.Fail(w.channel, w.ending)
		}
		return push.Idle
	}
	if w.loss.Count > 0 {
		out.Notice(push.Notice{Op: "dropped", ID: w.channel, Count: w.loss.Count, Dropped: w.loss.Total})
		w.loss = consumer.Loss{}
	}
	for out.Room() > 0 {
		delivery := w.next()
		if delivery == nil {
			return push.Idle
		}
		out.Delivery(w.channel, delivery)
	}
	return push.Ready
}

// Take returns the next delivery, or nil until the Waker is woken. After an error, none will come.
func (w *Worker) Take() (*push.Delivery, error) {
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
	w.dispatcher.consider(w.view)
}

// Pause lets w finish what it holds. It gets no more, and what is claimed and unsent goes back.
func (w *Worker) Pause() {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	w.paused = true
	w.next()
}

// Answer passes the verdict of a sink's worker to the journal, and does not wait for the outcome:
// if the verdict is lost, the message comes again.
func (w *Worker) Answer(ctx context.Context, a consume.Answer) error {
	a.Error = consume.ShortError(a.Error)
	return w.dispatcher.journal.Append(ctx, entry.Settle{Time: clock.Millis(), Answer: a}, func(entry.Outcome) {})
}

// Hold asks every node to keep from sending to the worker's sink. Like Answer, it does not wait for the outcome.
func (w *Worker) Hold(ctx context.Context, h consume.Hold) error {
	return w.dispatcher.journal.Append(ctx, entry.Hold{Consumer: w.view.id, URL: w.Settings.Webhook.URL, Hold: h}, func(entry.Outcome) {})
}

// Allows returns an error unless the caller's grant covers w.
func (w *Worker) Allows(caller *grant.Caller) error {
	return caller.MayConsume(w.Settings.Name)
}

// Describe implements [push.Describer]. It leaves out the lag, which is the consumer's.
func (w *Worker) Describe(into *push.Standing) {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	current := cmp.Or(w.view.settings, w.Settings)
	into.Kind, into.Consumer, into.Subjects, into.InFlight = "worker", current.Name, current.Patterns(), uint64(w.held)
	switch {
	case w.paused:
		into.State = push.Paused
	case w.held >= w.limit:
		into.State = push.Full
	default:
		into.State = push.Live
	}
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
	w.dispatcher.consider(w.view)
}
