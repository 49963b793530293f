package gateway

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A ledger works out, from the entries alone, how many messages each consumer must account for.
type ledger struct {
	*replica
	owed      map[uint64]uint64 // by consumer, less what was purged
	scheduled []message.Message
}

func (l *ledger) follow(e entry.Entry) *state.Commit {
	defined := l.store.State().Consumers
	commit := l.replica.follow(e)
	switch e := e.(type) {
	case entry.Define:
		if commit.State.Consumers > defined && e.Settings.Start == consume.StartOldest {
			l.inherit(commit.State.Consumers, &e.Settings)
		}
	case entry.DeadLetterAction:
		if !e.Redrive {
			l.owed[e.Consumer] -= uint64(commit.Outcomes[0].Changed)
		}
	case entry.Tidy:
		l.scheduled = slices.DeleteFunc(l.scheduled, func(m message.Message) bool {
			if m.DeliverAt <= e.Time {
				l.offer(&m)
			}
			return m.DeliverAt <= e.Time
		})
	}
	for _, m := range commit.Messages {
		if m.DeliverAt != 0 {
			l.scheduled = append(l.scheduled, m.Message)
		} else if m.Seq != 0 && !m.Lapsed {
			l.offer(&m.Message)
		}
	}
	return commit
}

func (l *ledger) offer(m *message.Message) {
	for id, c := range l.consumers().All() {
		if c.Definition().Patterns().Match(m.Subject) {
			l.owed[id]++
		}
	}
}

func (l *ledger) inherit(id uint64, s *consume.Settings) {
	for r := (history.Range{Patterns: s.Patterns(), Through: l.Seq()}); r.After < r.Through; {
		r.After = must(l.store.Read(r, func(m *message.Message) bool {
			if !m.Lapsed && !slices.ContainsFunc(l.scheduled, func(waiting message.Message) bool { return waiting.Seq == m.Seq }) {
				l.owed[id]++
			}
			return true
		}))
	}
}

// accounted returns how many messages that are due a consumer has, or has settled.
func (l *ledger) accounted(id uint64) uint64 {
	c := l.consumers().Find(id).Counts()
	return c.Pending - c.Delayed + c.InFlight + c.DeadLetters + c.Acked + c.Dropped
}

// Whatever has happened to a consumer, it counts each of its messages once, all that it counts can be had,
// and then nothing is left of it.
func TestConsumerCanAlwaysBeDrained(t *testing.T) {
	for _, seed := range testkit.Seeds(8) {
		l := &ledger{replica: newReplica(config.Default()), owed: map[uint64]uint64{}}
		g := generator{Rand: rand.New(rand.NewPCG(seed, 1)), replica: l.replica}
		for g.now = 10; g.now < 2000; g.now++ {
			e := g.entry()
			l.follow(e)
			for id, c := range l.consumers().All() {
				if c.Due() != queue.AtOnce && l.accounted(id) != l.owed[id] {
					t.Fatalf("SEED=%d: after %+v, consumer %d has %+v, and owes %d", seed, e, id, c.Counts(), l.owed[id])
				}
			}
		}
		l.follow(entry.Tidy{Time: 5000})
		for id, c := range l.consumers().All() {
			purged := l.drain(id)
			if after := c.Counts(); l.accounted(id)+purged != l.owed[id] || after.DeadLetters != 0 || after.Bytes != 0 {
				t.Errorf("SEED=%d: consumer %d owed %d, and was drained to %+v with %d purged", seed, id, l.owed[id], after, purged)
			}
		}
		if left := l.leftovers(); len(left) > 0 {
			t.Errorf("SEED=%d: these are left: %q", seed, left)
		}
	}
}
