package gateway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
)

// A Room is how many bytes are used of those that all publishers share.
type Room struct {
	Used, Limit int64
}

// Vitals say whether a gateway can take publishes.
type Vitals struct {
	Subjects, Keys, Delayed Room
	Applying                time.Duration // how long the present group of entries has taken, if there is one
}

// Vitals returns them without waiting for the store.
func (g *Gateway) Vitals() Vitals {
	policy, subjects := g.policy.Load(), g.capacity.subjectStock()
	return Vitals{
		Subjects: Room{subjects.Used, subjects.Limit},
		Keys:     Room{g.capacity.storedKeys.Load() * history.KeyBytes, policy.KeyBytes / history.KeyBytes * history.KeyBytes},
		Delayed:  Room{g.inspector.summary.Load().DelayedBytes, policy.MaxBytes},
		Applying: g.inspector.applying.elapsed(),
	}
}

// Survey visits the consumers that are wanted, by name. It reads nothing from the store and proposes nothing,
// and holds up the next batch only for a few of them at a time.
func (cs *Consumers) Survey(ctx context.Context, wanted func(*consume.Settings) bool, visit func(consume.Standing)) error {
	const atOnce = 256
	var page []consume.Standing
	for after := new(string); after != nil && ctx.Err() == nil; {
		var ids []uint64
		ids, after = cs.directory.List(*after, atOnce)
		page = page[:0]
		cs.inspector.look(func(consumers consumer.Engine) {
			for _, id := range ids {
				c := consumers.Find(id)
				if c != nil && wanted(c.Definition()) {
					page = append(page, consume.Standing{Counts: c.Counts(), ID: id, Settings: c.Definition(), Offers: c.Serves(0), Due: c.Due(), Refusals: c.Refusals()})
				}
			}
		})
		for _, standing := range page {
			visit(standing)
		}
	}
	return ctx.Err()
}

// A stopwatch tells other goroutines how long something has been going on.
type stopwatch struct {
	began atomic.Int64 // after processStart, or zero while it is stopped
}

// processStart keeps stopwatches on the monotonic clock.
var processStart = time.Now()

func (s *stopwatch) start(now time.Time) { s.began.Store(int64(now.Sub(processStart))) }
func (s *stopwatch) stop()               { s.began.Store(0) }

func (s *stopwatch) elapsed() time.Duration {
	began := s.began.Load()
	if began == 0 {
		return 0
	}
	return time.Since(processStart) - time.Duration(began)
}
