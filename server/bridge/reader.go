package bridge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// In a cluster, the node that has a source's lease reads it. The lease only saves wasted
// work: it is the journal that refuses the entries of any other reader.
const (
	leaseTerm  = 8 * time.Second
	renewEvery = 2 * time.Second
	askEvery   = time.Second

	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second

	statusTerm = 30 * time.Second // so that the status of a bridge that nobody runs goes away
)

// A State says what a node does about a source.
type State string

// The states.
const (
	Standby    State = "standby" // another node reads it
	Connecting State = "connecting"
	Connected  State = "connected"
	Failing    State = "failing"
)

// A Status is how a source is doing. The node that reads it keeps it as the snapshot of /$bridges/{name}/state.
type Status struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Node      string `json:"node"`
	State     State  `json:"state"`
	Error     string `json:"error,omitzero"`
	Lag       int64  `json:"lag"` // or UnknownLag
	Published uint64 `json:"published"`
	Skipped   uint64 `json:"skipped"`
}

// A Reader runs one bridge's source on this node, whenever no other node does.
type Reader struct {
	gateway *gateway.Gateway
	bridge  config.Bridge
	broker  Broker
	config  *config.Live
	alone   bool
	log     *slog.Logger

	mu     sync.Mutex
	status Status
}

// NewReader returns a reader that does nothing until [Reader.Run].
func NewReader(g *gateway.Gateway, cfg *config.Live, b config.Bridge, broker Broker, node string, log *slog.Logger) *Reader {
	return &Reader{
		gateway: g, bridge: b, broker: broker, config: cfg, alone: !cfg.Load().Cluster.Enabled(), log: log.With("bridge", b.Name),
		status: Status{Name: b.Name, Type: b.Type, Node: node, State: Standby, Lag: UnknownLag},
	}
}

// Status returns how the source is doing on this node.
func (r *Reader) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// update changes the status, and logs what an operator would want to know of that.
func (r *Reader) update(change func(*Status)) {
	r.mu.Lock()
	before := r.status
	change(&r.status)
	after := r.status
	r.mu.Unlock()

	switch {
	case after.Error != before.Error && after.Error != "":
		r.log.Warn("a bridge cannot read its source, and keeps trying", "error", after.Error)
	case after.State != before.State && after.State == Connected:
		r.log.Info("a bridge reads its source", "type", after.Type)
	}
}

func (r *Reader) subject(last string) subject.Subject {
	return subject.Subject("/$bridges/" + r.bridge.Name + "/" + last)
}

// Run reads, and reconnects with backoff, until ctx ends. The gateway must run until it returns.
// A node that fails gives the source up, since another may be able to reach the broker.
func (r *Reader) Run(ctx context.Context) {
	for retry := firstRetry; ctx.Err() == nil; {
		holder, began := max(1, rand.Uint64()), time.Now()
		reading, err := r.lease(ctx, holder, leaseTerm)
		if err != nil {
			r.update(func(s *Status) { s.State, s.Lag = Standby, UnknownLag })
			wait.Sleep(ctx, askEvery)
			continue
		}

		err = r.read(ctx, holder, reading)
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		if ctx.Err() == nil && !errors.Is(err, state.ErrNotTheReader) {
			r.update(func(s *Status) { s.State, s.Error = Failing, consume.ShortError(err.Error()) })
			r.announce(last, r.Status())
		}
		_, _ = r.lease(last, holder, 0) // otherwise it runs out
		cancel()

		if time.Since(began) > lastRetry {
			retry = firstRetry
		}
		wait.Sleep(ctx, retry/2+rand.N(retry/2))
		retry = min(2*retry, lastRetry)
	}
}

func (r *Reader) lease(ctx context.Context, holder uint64, term time.Duration) (*entry.SourceState, error) {
	now := clock.Now()
	e := entry.Lease{Bridge: r.bridge.Name, Holder: holder, Time: now.UnixMilli(), Alone: r.alone}
	if term > 0 {
		e.Until = now.Add(term).UnixMilli()
	}
	return r.gateway.Sources.Lease(ctx, e)
}

// read lasts for one lease, and returns why that ended.
func (r *Reader) read(ctx context.Context, holder uint64, reading *entry.SourceState) error {
	r.update(func(s *Status) {
		s.Published, s.Skipped = reading.Published, reading.Skipped
		if s.State != Failing {
			s.State = Connecting
		}
	})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		in := &intake{Reader: r, holder: holder, initial: reading.Marks, marks: maps.Clone(reading.Marks)}
		if err := in.AwaitRoom(ctx); err != nil {
			return err
		}
		in.blocked.Store(false) // from here on, the broker has the news
		return cmp.Or(r.broker.Read(ctx, r.bridge, in), errors.New("the broker ended the connection"))
	})
	group.Go(func() error {
		r.keepAnnouncing(ctx)
		return nil
	})
	group.Go(func() error {
		for !r.alone && wait.Sleep(ctx, renewEvery) {
			if _, err := r.lease(ctx, holder, leaseTerm); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func (r *Reader) keepAnnouncing(ctx context.Context) {
	const lookEvery = 500 * time.Millisecond
	var told Status
	for at := time.Now(); ctx.Err() == nil; wait.Sleep(ctx, lookEvery) {
		s := r.Status()
		if s != told || time.Since(at) > statusTerm/3 {
			told, at = s, time.Now()
			r.announce(ctx, s)
		}
	}
}

func (r *Reader) announce(ctx context.Context, s Status) {
	d := message.Draft{Data: wire.Marshal(s), QoS: message.Standard, ExpiresAt: clock.Now().Add(statusTerm).UnixMilli()}
	_ = r.gateway.Sources.Announce(ctx, r.gateway.Sources.Own(r.subject("state"), &d)) // fails only as the gateway stops
}
