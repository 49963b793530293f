package bridge

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/protocol"
)

// After a courier is stopped, its sends and then its verdicts are over by these times.
const (
	sendsBy    = 2 * time.Second
	verdictsBy = 3 * time.Second
)

// A courier delivers one consumer's messages to one sink.
type courier struct {
	gateway *gateway.Gateway
	log     *slog.Logger
	stop    context.CancelFunc
	woken   chan struct{}

	settings atomic.Pointer[protocol.Settings] // the runner keeps them current; their Sink never changes
	status   atomic.Pointer[protocol.Breaker]
}

// Wake makes a courier a [gateway.Waker].
func (c *courier) Wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *courier) run(ctx context.Context, open Open) {
	s := *c.settings.Load()
	sink, err := open(s)
	if err != nil {
		c.show(protocol.BreakerBlocked, protocol.ShortError(err.Error()))
		return
	}
	defer sink.Close()

	// A worker can end while the sink stays: the consumer may be deleted and defined again between two looks of the runner.
	const rejoinAfter = 250 * time.Millisecond
	for ; ctx.Err() == nil; sleep(ctx, rejoinAfter) {
		w, err := c.gateway.ConsumeFor(ctx, s.Sink, protocol.Consume{Consumer: s.Name, MaxInFlight: concurrency}, c)
		if err == nil {
			c.deliver(ctx, w, sink)
			w.Close()
		} else if protocol.Public(err).Code == protocol.BadRequest { // this node runs no consumers
			c.show(protocol.BreakerBlocked, err.Error())
			return
		}
	}
}

// deliver works until ctx ends or w is dismissed, and then until its sends are answered.
func (c *courier) deliver(ctx context.Context, w *gateway.Worker, sink Sink) {
	sending, stopSending := outlast(ctx, sendsBy)
	defer stopSending()
	answering, stopAnswering := outlast(ctx, verdictsBy)
	defer stopAnswering()
	var sends sync.WaitGroup
	defer sends.Wait()

	b, results, underWay := newBreaker(), make(chan result), 0
	answer := func(answers ...protocol.Answer) {
		for _, a := range answers {
			_ = w.Answer(answering, a) // fails only as the gateway stops, and then the message comes again
		}
	}
	judge := func(r result) []protocol.Answer {
		if underWay--; r.err != nil && sending.Err() != nil { // the stop cut it off
			return []protocol.Answer{{Verdict: protocol.Return, Receipt: r.Receipt}}
		}
		return b.judge(r, c.settings.Load(), time.Now())
	}

	for ctx.Err() == nil {
		c.show(b.state, b.lastError)
		d, err := w.Take()
		if err != nil {
			break
		}
		if d != nil {
			if r := (result{Delivery: d, era: b.era}); b.admit() {
				underWay++
				sends.Go(func() {
					r.err = c.send(sending, sink, d)
					results <- r
				})
			} else {
				answer(protocol.Answer{Verdict: protocol.Return, Receipt: d.Receipt})
			}
			continue
		}

		var answers []protocol.Answer
		var probe <-chan time.Time
		if b.state == protocol.BreakerOpen {
			probe = time.After(time.Until(b.probeAt))
		}
		select {
		case r := <-results:
			answers = judge(r)
		case <-probe:
			b.enter(protocol.BreakerHalfOpen)
		case <-c.woken:
			continue
		case <-ctx.Done():
			continue
		}
		w.SetLimit(b.limit()) // first, or the room that a verdict makes would be filled
		answer(answers...)
	}

	w.SetLimit(0)
	for underWay > 0 {
		answer(judge(<-results)...)
	}
	for _, a := range b.release() {
		answer(b.excuse(a, time.Now()))
	}
}

// send leaves a part of the acknowledgement timeout for the verdict to reach the journal.
func (c *courier) send(ctx context.Context, sink Sink, d *protocol.Delivery) error {
	timeout := time.Duration(c.settings.Load().AckTimeoutMS) * time.Millisecond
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
func (c *courier) show(state protocol.BreakerState, lastError string) {
	before := c.status.Load()
	if before.State == state && before.LastError == lastError {
		return
	}
	defer c.status.Store(&protocol.Breaker{State: state, LastError: lastError})
	switch state {
	case before.State:
	case protocol.BreakerBlocked:
		c.log.Error("this node delivers nothing to a consumer's sink", "breaker", state, "error", lastError)
	case protocol.BreakerOpen:
		c.log.Warn("a consumer's sink is failing, so deliveries pause", "breaker", state, "error", lastError)
	case protocol.BreakerHalfOpen:
		c.log.Info("probing a consumer's sink", "breaker", state, "error", lastError)
	case protocol.BreakerClosed:
		c.log.Info("deliveries to a consumer's sink resume", "breaker", state)
	}
}
