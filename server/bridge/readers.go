package bridge

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
)

// Readers keeps a [Reader] running for each bridge of the settings that has something to read.
type Readers struct {
	gateway  *gateway.Gateway
	config   *config.Live
	brokers  map[string]Broker // by type
	node     string
	log      *slog.Logger
	reloaded chan struct{} // holds one signal
	all      atomic.Pointer[[]*Reader]
}

// NewReaders returns readers that do nothing until [Readers.Run].
func NewReaders(g *gateway.Gateway, cfg *config.Live, brokers map[string]Broker, node string, log *slog.Logger) *Readers {
	rs := &Readers{gateway: g, config: cfg, brokers: brokers, node: node, log: log, reloaded: make(chan struct{}, 1)}
	rs.all.Store(new(rs.wanted(nil)))
	return rs
}

// All returns the present ones, in the order of the settings.
func (rs *Readers) All() []*Reader {
	return *rs.all.Load()
}

// Reload has the readers follow the settings. One whose bridge has not changed goes on.
func (rs *Readers) Reload() {
	select {
	case rs.reloaded <- struct{}{}:
	default:
	}
}

// wanted returns the readers that the settings call for, reusing those that exist.
func (rs *Readers) wanted(existing []*Reader) (readers []*Reader) {
	for _, b := range rs.config.Load().Bridges {
		i := slices.IndexFunc(existing, func(r *Reader) bool { return reflect.DeepEqual(r.bridge, b) })
		if i >= 0 {
			readers = append(readers, existing[i])
		} else if len(b.Read) > 0 {
			readers = append(readers, NewReader(rs.gateway, rs.config, b, rs.brokers[b.Type], rs.node, rs.log))
		}
	}
	return readers
}

// A reading is a reader that runs.
type reading struct {
	stop context.CancelFunc
	done sync.WaitGroup
}

// Run lasts until ctx ends. The gateway must run until it returns.
func (rs *Readers) Run(ctx context.Context) {
	running := map[*Reader]*reading{}
	defer keepOnly(running, nil)
	for ctx.Err() == nil {
		wanted := rs.wanted(rs.All())
		keepOnly(running, wanted) // first, so that a bridge's next reader goes on where its last has stopped
		for _, r := range wanted {
			if running[r] == nil {
				own, stop := context.WithCancel(ctx)
				running[r] = &reading{stop: stop}
				running[r].done.Go(func() { r.Run(own) })
			}
		}
		rs.all.Store(&wanted)
		select {
		case <-rs.reloaded:
		case <-ctx.Done():
		}
	}
}

// keepOnly stops the other readers, and waits for them.
func keepOnly(running map[*Reader]*reading, wanted []*Reader) {
	var stopped []*reading
	for r, run := range running {
		if !slices.Contains(wanted, r) {
			run.stop()
			stopped = append(stopped, run)
			delete(running, r)
		}
	}
	for _, run := range stopped {
		run.done.Wait()
	}
}
