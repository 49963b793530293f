package bridge

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wait"
)

// A Runner delivers, on this node, for every consumer that has a sink.
type Runner struct {
	gateway  *gateway.Gateway
	open     Open
	basis    Basis
	reloaded chan struct{} // holds one signal
	log      *slog.Logger

	mu      sync.Mutex
	workers map[string]*sinkWorker // by consumer; only Run replaces the map, and none changes once it is here
}

// NewRunner returns a runner that does nothing until [Runner.Run].
func NewRunner(g *gateway.Gateway, open Open, basis Basis, log *slog.Logger) *Runner {
	return &Runner{gateway: g, open: open, basis: basis, reloaded: make(chan struct{}, 1), log: log}
}

// Reload has the runner open anew each sink that is blocked or whose [Basis] has changed, once its sends under way are answered.
func (r *Runner) Reload() {
	select {
	case r.reloaded <- struct{}{}:
	default:
	}
}

// Run follows the consumers until ctx ends, and returns within three seconds of that.
// The gateway must run until then, to take the last verdicts.
func (r *Runner) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for reloaded := false; ctx.Err() == nil; {
		began := time.Now()
		sinks, changed := r.gateway.Consumers.Sinks()
		r.follow(ctx, sinks, reloaded, &running)

		// A look costs time for each consumer, so a burst of definitions shares few of them.
		wait.Sleep(ctx, min(max(50*time.Since(began), 10*time.Millisecond), time.Second))
		select {
		case <-changed:
			reloaded = false
		case <-r.reloaded:
			reloaded = true
		case <-ctx.Done():
		}
	}
}

func (r *Runner) follow(ctx context.Context, sinks []*consume.Settings, reloaded bool, running *sync.WaitGroup) {
	before, after := r.workers, make(map[string]*sinkWorker, len(sinks))
	for _, s := range sinks {
		w := before[s.Name]
		switch {
		case w == nil || w.settings.Load().Sink != s.Sink:
			w = r.start(ctx, s, nil, running)
		case reloaded && (w.status.Load().State == consume.BreakerBlocked || !reflect.DeepEqual(w.basis, r.basis(s))):
			w.retire()
			w = r.start(ctx, s, w, running)
		case w.settings.Load() != s:
			w.settings.Store(s)
			w.Wake()
		}
		after[s.Name] = w
	}
	for name, w := range before {
		if after[name] == nil || after[name].line != w.line {
			w.line.stop()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers = after
}

// start runs a worker: at once, or when a retired one of the same sink has ended, since a broker may take only one.
func (r *Runner) start(ctx context.Context, s *consume.Settings, retired *sinkWorker, running *sync.WaitGroup) *sinkWorker {
	w := &sinkWorker{gateway: r.gateway, log: r.log.With("consumer", s.Name), basis: r.basis(s), woken: make(chan struct{}, 1), done: make(chan struct{})}
	w.settings.Store(s)
	w.status.Store(&consume.Breaker{State: consume.BreakerClosed})
	if retired != nil {
		w.line = retired.line
	} else {
		w.line = new(line)
		w.line.ctx, w.line.stop = context.WithCancel(ctx)
	}
	ctx, w.retire = context.WithCancel(w.line.ctx)
	running.Go(func() {
		defer close(w.done)
		if retired != nil {
			<-retired.done
		}
		w.run(ctx, r.open)
	})
	return w
}

// Breaker returns how this node's deliveries for a consumer are going, or zero if it has no sink.
func (r *Runner) Breaker(s consume.Settings) consume.Breaker {
	if !s.HasSink() {
		return consume.Breaker{}
	}
	if s.Hold.Stopped() {
		return consume.Breaker{State: consume.BreakerStopped, LastError: s.Hold.Cause}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.workers[s.Name]
	if w != nil && w.settings.Load().Sink == s.Sink {
		status := *w.status.Load()
		if status.State != consume.BreakerStopped {
			return status
		}
	}
	return consume.Breaker{State: consume.BreakerClosed} // as it is about to start
}

// Breakers returns how many of this node's sinks are in each state.
func (r *Runner) Breakers() map[consume.BreakerState]int {
	counts := map[consume.BreakerState]int{
		consume.BreakerClosed: 0, consume.BreakerOpen: 0, consume.BreakerHalfOpen: 0, consume.BreakerStopped: 0, consume.BreakerBlocked: 0,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.workers {
		counts[w.status.Load().State]++
	}
	return counts
}
