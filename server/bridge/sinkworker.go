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
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/wait"
)

// After a sinkWorker is stopped, its sends and then its verdicts are over by these times.
const (
	sendsBy    = 2 * time.Second
	verdictsBy = 3 * time.Second
)

// A sinkWorker delivers one consumer's messages to one sink.
type sinkWorker struct {
	gateway *gateway.Gateway
	log     *slog.Logger
	stop    context.CancelFunc
	woken   chan struct{}

	settings atomic.Pointer[protocol.Settings] // the runner keeps them current; their Sink never changes
	status   atomic.Pointer[protocol.Breaker]
}

// Wake makes a sinkWorker a [fanout.Waker].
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
		sw.show(protocol.BreakerBlocked, protocol.ShortError(err.Error()))
		return
	}
	defer sink.Close()

	// A worker can end while the sink stays: the consumer may be deleted and defined again between two looks of the runner.
	const rejoinAfter = 250 * time.Millisecond
	for ; ctx.Err() == nil; wait.Sleep(ctx, rejoinAfter) {
		w, err := sw.gateway.Consumers.ConsumeFor(ctx, s.Sink, protocol.Consume{Consumer: s.Name, MaxInFlight: concurrency}, sw)
		if err == nil {
			sw.deliver(ctx, w, sink)
			w.Close()
		} else if protocol.Public(err).Code == protocol.BadRequest { // this node runs no consumers
			sw.show(protocol.BreakerBlocked, err.Error())
			return
		}
	}
}

// deliver works until ctx ends or w is dismissed, and then until its sends are answered.
func (sw *sinkWorker) deliver(ctx context.Context, w *dispatch.Worker, sink Sink) {
	sending, stopSending := outlast(ctx, sendsBy)
	defer stopSending()
	answering, stopAnswering := outlast(ctx, verdictsBy)
	defer stopAnswering()
	var sends sync.WaitGroup
	defer sends.Wait()

	b, results, underWay := newBreaker(), make(chan result), 0
	var obeyed, asked protocol.Hold
	answer := func(a protocol.Answer) {
		_ = w.Answer(answering, a) // fails only as the gateway stops, and then the message comes again
	}
	settle := func(r result) {
		underWay--
		if r.err != nil && sending.Err() != nil { // the stop cut it off
			answer(protocol.Answer{Verdict: protocol.Return, Receipt: r.Receipt})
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
				answer(protocol.Answer{Verdict: protocol.Return, Receipt: d.Receipt, DelayMS: milliseconds(wait)})
			} else if r, ok := b.admit(d); ok {
				underWay++
				sends.Go(func() {
					r.err = sw.send(sending, sink, d)
					results <- r
				})
			} else {
				answer(protocol.Answer{Verdict: protocol.Return, Receipt: d.Receipt})
			}
			continue
		}

		var probe <-chan time.Time
		if b.state == protocol.BreakerOpen {
			probe = time.After(time.Until(b.probeAt))
		}
		select {
		case r := <-results:
			settle(r)
		case <-probe:
			b.enter(protocol.BreakerHalfOpen)
			asked = obeyed
			w.SetLimit(b.limit())
		case <-sw.woken:
		case <-ctx.Done():
		}
	}

	w.SetLimit(0)
	for underWay > 0 {
		settle(<-results)
	}
}

// holdFor returns what a result asks of every node, or zero.
func holdFor(r result) protocol.Hold {
	if r.err == nil {
		return protocol.Hold{}
	}
	f := r.failure()
	switch {
	case f.Fault == Gone:
		return protocol.Hold{Until: protocol.Never, Cause: protocol.ShortError(f.Error())}
	case f.Fault == Busy && f.Wait > 0:
		return protocol.Hold{Until: clock.Millis() + milliseconds(min(f.Wait, longestAsked)), Cause: protocol.ShortError(f.Error())}
	}
	return protocol.Hold{}
}

// send leaves a part of the acknowledgement timeout for the verdict to reach the journal.
func (sw *sinkWorker) send(ctx context.Context, sink Sink, d *protocol.Delivery) error {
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
func (sw *sinkWorker) show(state protocol.BreakerState, lastError string) {
	before := sw.status.Load()
	if before.State == state && before.LastError == lastError {
		return
	}
	defer sw.status.Store(&protocol.Breaker{State: state, LastError: lastError})
	switch state {
	case before.State:
	case protocol.BreakerBlocked:
		sw.log.Error("this node delivers nothing to a consumer's sink", "breaker", state, "error", lastError)
	case protocol.BreakerStopped:
		sw.log.Error("a consumer's endpoint is gone, so deliveries have stopped; give it another, or run `tidegate consumer resume`", "breaker", state, "error", lastError)
	case protocol.BreakerOpen:
		sw.log.Warn("a consumer's sink is failing, so deliveries pause", "breaker", state, "error", lastError)
	case protocol.BreakerHalfOpen:
		sw.log.Info("probing a consumer's sink", "breaker", state, "error", lastError)
	case protocol.BreakerClosed:
		sw.log.Info("deliveries to a consumer's sink resume", "breaker", state)
	}
}
