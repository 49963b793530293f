package bridge

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A Runner delivers, on this node, for every consumer that has a sink.
type Runner struct {
	gateway *gateway.Gateway
	open    Open
	log     *slog.Logger

	mu       sync.Mutex
	couriers map[string]*courier // by consumer; only Run replaces the map, and none changes once it is here
}

// NewRunner returns a runner that does nothing until [Runner.Run].
func NewRunner(g *gateway.Gateway, open Open, log *slog.Logger) *Runner {
	return &Runner{gateway: g, open: open, log: log}
}

// Run follows the consumers until ctx ends, and returns within three seconds of that.
// The gateway must run until then, to take the last verdicts.
func (r *Runner) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for ctx.Err() == nil {
		began := time.Now()
		sinks, changed := r.gateway.Consumers.Sinks()
		r.follow(ctx, sinks, &running)

		// A look costs time for each consumer, so a burst of definitions shares few of them.
		sleep(ctx, min(max(50*time.Since(began), 10*time.Millisecond), time.Second))
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (r *Runner) follow(ctx context.Context, sinks []protocol.Settings, running *sync.WaitGroup) {
	before, after := r.couriers, make(map[string]*courier, len(sinks))
	for _, s := range sinks {
		c := before[s.Name]
		if c == nil || c.settings.Load().Sink != s.Sink {
			c = r.start(ctx, s, running)
		} else if *c.settings.Load() != s {
			c.settings.Store(new(s))
			c.Wake()
		}
		after[s.Name] = c
	}
	for name, c := range before {
		if after[name] != c {
			c.stop()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.couriers = after
}

func (r *Runner) start(ctx context.Context, s protocol.Settings, running *sync.WaitGroup) *courier {
	c := &courier{gateway: r.gateway, log: r.log.With("consumer", s.Name), woken: make(chan struct{}, 1)}
	c.settings.Store(&s)
	c.status.Store(&protocol.Breaker{State: protocol.BreakerClosed})
	ctx, c.stop = context.WithCancel(ctx)
	running.Go(func() { c.run(ctx, r.open) })
	return c
}

// Breaker returns how this node's deliveries for a consumer are going, or zero if it has no sink.
func (r *Runner) Breaker(s protocol.Settings) protocol.Breaker {
	if !s.HasSink() {
		return protocol.Breaker{}
	}
	if s.Hold.Stopped() {
		return protocol.Breaker{State: protocol.BreakerStopped, LastError: s.Hold.Cause}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.couriers[s.Name]; c != nil && c.settings.Load().Sink == s.Sink {
		if status := *c.status.Load(); status.State != protocol.BreakerStopped {
			return status
		}
	}
	return protocol.Breaker{State: protocol.BreakerClosed} // as it is about to start
}

// Breakers returns how many of this node's sinks are in each state.
func (r *Runner) Breakers() map[protocol.BreakerState]int {
	counts := map[protocol.BreakerState]int{
		protocol.BreakerClosed: 0, protocol.BreakerOpen: 0, protocol.BreakerHalfOpen: 0, protocol.BreakerStopped: 0, protocol.BreakerBlocked: 0,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.couriers {
		counts[c.status.Load().State]++
	}
	return counts
}
