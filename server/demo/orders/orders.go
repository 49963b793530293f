// Package orders publishes the made-up orders of a made-up shop, for the console's live table.
// They cost nothing until someone asks for them, and stand still when nobody has for a while.
package orders

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

const (
	prefix = "/demo-orders/"

	// Subjects covers the orders. It lies outside the rest of the demo, whose readers they would swamp.
	Subjects subject.Pattern = prefix + "*"

	// wanted is where a visitor publishes anything, to have the orders move for the time of patience.
	// Being a subject, it reaches the demo from every node of a cluster.
	wanted   subject.Pattern = "/demo/orders"
	patience                 = 30 * time.Second

	// Count is how many orders the demo keeps.
	Count = 100_000

	tick = 100 * time.Millisecond
)

// A Publisher publishes drafts as one batch.
type Publisher interface {
	Publish(ctx context.Context, drafts ...message.Draft) error
}

// A Reader calls visit for each snapshot that matches, in the order of their subjects.
type Reader interface {
	Snapshots(ctx context.Context, p subject.Pattern, visit func(name string, published time.Time, data []byte)) error
}

// Run keeps count orders moving while they are wanted, until ctx ends. It goes on with those that the server already has.
func Run(ctx context.Context, to Publisher, from Reader, count int, log *slog.Logger) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	s, failing := shop{to: to, from: from, count: count}, false
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if !s.isWanted(ctx) {
			continue
		}
		err := s.work(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("the demo's orders wait until they can be published again", "error", err)
		}
		failing = err != nil
	}
}

type shop struct {
	to     Publisher
	from   Reader
	count  int
	book   *book           // nil until the orders are first wanted
	unsent []message.Draft // the book has these changes, and the server may not
}

// isWanted says no while the server cannot be read, which the fleet reports.
func (s *shop) isWanted(ctx context.Context) bool {
	var asked time.Time
	err := s.from.Snapshots(ctx, wanted, func(_ string, published time.Time, _ []byte) { asked = published })
	return err == nil && time.Since(asked) < patience
}

// work publishes one step, or as many as it takes to clear the backlog.
func (s *shop) work(ctx context.Context) error {
	if s.book == nil {
		b := &book{random: rand.New(rand.NewPCG(rand.Uint64(), 0))}
		err := s.from.Snapshots(ctx, Subjects, func(name string, _ time.Time, data []byte) { b.adopt(name, data) })
		if err != nil {
			return fmt.Errorf("read the orders: %w", err)
		}
		b.fill(s.count)
		s.book = b
	}
	for {
		if s.unsent == nil {
			s.unsent = s.book.step()
		}
		if s.unsent == nil {
			return nil
		}
		if err := s.to.Publish(ctx, s.unsent...); err != nil {
			return err
		}
		s.unsent = nil
		if len(s.book.backlog) == 0 {
			return nil
		}
	}
}
