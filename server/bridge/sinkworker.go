package bridge

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/dispatch"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// After its line is stopped, a worker's sends and then its verdicts are over by these times.
const (
	sendsBy    = 2 * time.Second
	verdictsBy = 3 * time.Second
)

// A line is the workers that serve one sink, each taking over from the last at a reload.
type line struct {
	ctx  context.Context
	stop context.CancelFunc
}

// A sinkWorker delivers one consumer's messages to one sink.
type sinkWorker struct {
	gateway *gateway.Gateway
	log     *slog.Logger
	line    *line
	basis   any                // of its sink, as read before that was opened
	retire  context.CancelFunc // has it take no more, and gives its sends all their time
	done    chan struct{}
	woken   chan struct{}

	settings atomic.Pointer[consume.Settings] // the runner keeps them current; their Sink never changes
	status   atomic.Pointer[consume.Breaker]
}

// Wake makes a sinkWorker a [push.Waker].
func (sw *sinkWorker) Wake() {
	select {
	case sw.woken <- struct{}{}:
	default:
	}
}

func (sw *sinkWorker) run(ctx context.Context, open Open) {
	s := *sw.settings.Load()
	sink, err := open(s)
	if err != nil {
		sw.show(consume.BreakerBlocked, consume.ShortError(err.Error()))
		return
	}
	defer sink.Close()

	// A worker can end while the sink stays: the consumer may be deleted and defined again between two looks of the runner.
	const rejoinAfter = 250 * time.Millisecond
	for ; ctx.Err() == nil; wait.Sleep(ctx, rejoinAfter) {
		w, err := sw.gateway.Consumers.ConsumeFor(ctx, s.Sink, wire.Consume{Consumer: s.Name, MaxInFlight: concurrency}, sw)
		if err == nil {
			sw.deliver(ctx, w, sink)
			w.Close()
		} else if fault.Public(err).Code == fault.BadRequest { // this node runs no consumers
			sw.show(consume.BreakerBlocked, err.Error())
			return
		}
	}
}

// deliver works until ctx ends or w is dismissed, and then until its sends are answered.
func (sw *sinkWorker) deliver(ctx context.Context, w *dispatch.Worker, sink Sink) {
	sending, stopSending := Outlast(sw.line.ctx, sendsBy)
	defer stopSending()
	answering, stopAnswering := Outlast(sw.line.ctx, verdictsBy)
	defer stopAnswering()
	var sends sync.WaitGroup
	defer sends.Wait()

	b, results, underWay := newBreaker(), make(chan result), 0
	var obeyed, asked consume.Hold
	answer := func(a consume.Answer) {
		_ = w.Answer(answering, a) // fails only as the gateway stops, and then the message comes again
	}
	settle := func(r result) {
		underWay--
		if r.err != nil && sending.Err() != nil { // the stop cut it off
			answer(consume.Answer{Verdict: consume.Return, Receipt: r.Receipt})
			return
		}
		a := b.judge(r, sw.settings.Load(), time.Now())
		if ctx.Err() == nil {
			w.SetLimit(b.limit()) // first, or the room that the verdict makes would be filled
		}
		h := holdFor(r)
		if h.Until > asked.Until {
			// Until all nodes of a cluster know holds, this fails, and each pauses on its own.
			if w.Hold(answering, h) == nil {
				asked = h
			}
		}
		answer(a)
	}

	for ctx.Err() == nil {
		h := sw.settings.Load().Hold
		if h != obeyed {
			obeyed, asked = h, h
			b.obey(h, clock.Until(time.UnixMilli(h.Until)), time.Now())
			w.SetLimit(b.limit())
		}
		sw.show(b.state, b.lastError)
		d, err := w.Take()
		if err != nil {
			break
		}
		if d != nil {
			wait := b.passOver(d, time.Now())
			if wait > 0 {
				answer(consume.Answer{Verdict: consume.Return, Receipt: d.Receipt, DelayMS: milliseconds(wait)})
			} else if r, ok := b.admit(d); ok {
				underWay++
				sends.Go(func() {
					r.err = sw.send(sending, sink, d)
					results <- r
				})
			} else {
				answer(consume.Answer{Verdict: consume.Return, Receipt: d.Receipt})
			}
			continue
		}

		var probe <-chan time.Time
		if b.state == consume.BreakerOpen {
			probe = time.After(time.Until(b.probeAt))
		}
		select {
		case r := <-results:
			settle(r)
		case <-probe:
			b.enter(consume.BreakerHalfOpen)
			asked = obeyed
			w.SetLimit(b.limit())
		case <-sw.woken:
		case <-ctx.Done():
		}
	}

	w.SetLimit(0)
	w.Pause() // what is claimed and unsent goes back, without costing an attempt
	for underWay > 0 {
		settle(<-results)
	}
	w.Pause() // and so does what has come meanwhile
}

// holdFor returns what a result asks of every node, or zero.
func holdFor(r result) consume.Hold {
	if r.err == nil {
		return consume.Hold{}
	}
	f := r.failure()
	switch {
	case f.Fault == Gone:
		return consume.Hold{Until: message.Never, Cause: consume.ShortError(f.Error())}
	case f.Fault == Busy && f.Wait > 0:
		return consume.Hold{Until: clock.Millis() + milliseconds(min(f.Wait, longestAsked)), Cause: consume.ShortError(f.Error())}
	}
	return consume.Hold{}
}

// send leaves a part of the acknowledgement timeout for the verdict to reach the journal.
func (sw *sinkWorker) send(ctx context.Context, sink Sink, d *push.Delivery) error {
	timeout := time.Duration(sw.settings.Load().AckTimeoutMS) * time.Millisecond
	timeout -= min(timeout/4, 5*time.Second)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := sink.Send(ctx, d)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %s: %w", timeout, err)
	}
	return err
}

// show publishes the breaker, and logs a change of its state.
func (sw *sinkWorker) show(state consume.BreakerState, lastError string) {
	before := sw.status.Load()
	if before.State == state && before.LastError == lastError {
		return
	}
	defer sw.status.Store(&consume.Breaker{State: state, LastError: lastError})
	switch state {
	case before.State:
	case consume.BreakerBlocked:
		sw.log.Error("this node delivers nothing to a consumer's sink", "breaker", state, "error", lastError)
	case consume.BreakerStopped:
		sw.log.Error("a consumer's endpoint is gone, so deliveries have stopped; give it another, or run `tidegate consumer resume`", "breaker", state, "error", lastError)
	case consume.BreakerOpen:
		sw.log.Warn("a consumer's sink is failing, so deliveries pause", "breaker", state, "error", lastError)
	case consume.BreakerHalfOpen:
		sw.log.Info("probing a consumer's sink", "breaker", state, "error", lastError)
	case consume.BreakerClosed:
		sw.log.Info("deliveries to a consumer's sink resume", "breaker", state)
	}
}
