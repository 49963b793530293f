package gateway

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

// A ledger works out, from the entries alone, how many messages each consumer must account for.
type ledger struct {
	*replica
	owed      map[uint64]uint64 // by consumer, less what was purged
	spare     map[uint64]uint64 // how many more it may count, of delayed messages whose queues it has left
	unknown   map[uint64]bool
	scheduled []message.Message
	selected  map[uint64][]selection // by seq of a scheduled message

	offered    map[uint64][]uint64 // by seq, the consumers that were offered the message
	changed    map[uint64]bool     // the consumers that were defined more than once, or took from history
	superseded map[subject.Pattern]uint64
}

// A selection says that a consumer had, or was given, patterns that match a scheduled message.
type selection struct {
	consumer  uint64
	atPublish bool
}

func (l *ledger) follow(e entry.Entry) *state.Commit {
	defined := l.store.State().Consumers
	if d, ok := e.(entry.Define); ok {
		l.noteInterruption(&d.Settings)
	}
	commit := l.replica.follow(e)
	switch e := e.(type) {
	case entry.Publish:
		l.supersede(e, commit.Outcomes[0])
	case entry.Settle:
		l.supersede(e.Publish, commit.Outcomes[0])
	case entry.Define:
		if id, _ := l.directory.Find(e.Settings.Name); id <= defined || e.Settings.Start == consume.StartOldest {
			l.changed[id] = true
		}
		for _, m := range l.scheduled {
			if id, _ := l.directory.Find(e.Settings.Name); e.Settings.Patterns().Match(m.Subject) {
				l.selected[m.Seq] = append(l.selected[m.Seq], selection{consumer: id})
			}
		}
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
			for id, c := range l.consumers().All() {
				if c.Definition().Patterns().Match(m.Subject) {
					l.selected[m.Seq] = append(l.selected[m.Seq], selection{id, true})
				}
			}
		} else if m.Seq != 0 && !m.Lapsed {
			l.offer(&m.Message)
		}
	}
	return commit
}

// noteInterruption gives up on a consumer whose patterns change while it may still be reading history, since it reads the rest by the new ones.
func (l *ledger) noteInterruption(s *consume.Settings) {
	if id, old := l.directory.Find(s.Name); id != 0 && old.Start == consume.StartOldest && !slices.Equal(old.Patterns(), s.Patterns()) {
		l.unknown[id] = l.unknown[id] || l.consumers().Find(id).Due() == queue.AtOnce
	}
}

func (l *ledger) offer(m *message.Message) {
	for id, c := range l.consumers().All() {
		for _, s := range l.selected[m.Seq] {
			if s == (selection{consumer: id}) {
				l.spare[id]++
			}
		}
		if c.Definition().Patterns().Match(m.Subject) || slices.Contains(l.selected[m.Seq], selection{id, true}) {
			l.owed[id]++
			l.offered[m.Seq] = append(l.offered[m.Seq], id)
		}
	}
}

func (l *ledger) supersede(e entry.Publish, outcome entry.Outcome) {
	for i, result := range outcome.Results {
		for _, p := range e.Items[i].Supersedes {
			if !result.Duplicate {
				l.superseded[p] = result.Seq
			}
		}
	}
}

// checkDealt returns an error if a message was dealt after it had been superseded.
func (l *ledger) checkDealt(commit *state.Commit) error {
	for _, d := range commit.Consumers.Deliveries {
		for p, seq := range l.superseded {
			if d.Message.Seq < seq && p.Match(d.Message.Subject) {
				return fmt.Errorf("message %d was dealt, though %d superseded %s", d.Message.Seq, seq, p)
			}
		}
	}
	return nil
}

// checkReport returns an error unless a report has one row for each consumer that was offered the
// message, and a pending one exactly where the consumer's own list has the message.
func (l *ledger) checkReport(seq uint64, now int64) error {
	h, _, err := l.Reports.header(seq)
	if err != nil || slices.ContainsFunc(l.scheduled, func(m message.Message) bool { return m.Seq == seq }) {
		return nil //nolint:nilerr // it is gone
	}
	for id, c := range l.consumers().All() {
		for claims := 0; c.Due() == queue.AtOnce || l.stale(c, now); claims++ {
			if claims == 100 {
				return fmt.Errorf("consumer %d does not get up to date: it is due at %d, and has %+v with %+v", id, c.Due(), c.Counts(), c.Definition())
			}
			l.follow(entry.Claim{Consumer: id, Time: now})
		}
	}
	rows := must(l.Reports.gather(seq, h, now)).Deliveries
	for id, c := range l.consumers().All() {
		own := slices.DeleteFunc(slices.Clone(rows), func(r wire.ReportRow) bool { return r.Consumer != c.Definition().Name })
		var list []consumer.Pending
		must(0, l.store.View(func(records history.Records) { list, _, _ = c.Pending(records, consumer.Page{}, 10_000) }))
		listed := slices.ContainsFunc(list, func(p consumer.Pending) bool { return p.Seq == seq })
		pending := slices.ContainsFunc(own, func(r wire.ReportRow) bool { return r.State == consume.Pending })
		prompt := h.DeliverAt == 0 && c.Definition().MaxAge == 0 && c.Definition().Patterns().Match(h.Subject) // or the list may lag
		if pending && !listed || listed && !pending && prompt ||
			len(own) == 0 && !l.changed[id] && slices.Contains(l.offered[seq], id) {
			return fmt.Errorf("the report of %d has %+v for consumer %d, whose list has it: %v", seq, own, id, listed)
		}
	}
	return nil
}

func (l *ledger) stale(c consumer.View, now int64) (stale bool) {
	must(0, l.store.View(func(records history.Records) { _, stale = c.Status(records, now) }))
	return stale
}

func (l *ledger) inherit(id uint64, s *consume.Settings) {
	for r := (history.Range{Patterns: s.Patterns(), Through: l.Seq()}); r.After < r.Through; {
		r.After = must(l.store.Read(fair.Payer{}, r, func(m *message.Message) bool {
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
	return c.Pending - c.Delayed + c.InFlight + c.DeadLetters + c.Acked + c.Dropped + c.Cancelled
}

func (l *ledger) balances(id, accounted uint64) bool {
	return l.unknown[id] || l.owed[id] <= accounted && accounted <= l.owed[id]+l.spare[id]
}

// Whatever has happened to a consumer, it counts each of its messages once, all that it counts can be had,
// and then nothing is left of it. On the way it deals nothing that is superseded, and its reports are right.
func TestConsumerCanAlwaysBeDrained(t *testing.T) {
	for _, seed := range testkit.Seeds(8) {
		l := &ledger{
			replica: newReplica(config.Default()), owed: map[uint64]uint64{}, spare: map[uint64]uint64{}, unknown: map[uint64]bool{},
			selected: map[uint64][]selection{},
			offered:  map[uint64][]uint64{}, changed: map[uint64]bool{}, superseded: map[subject.Pattern]uint64{},
		}
		g := generator{Rand: rand.New(rand.NewPCG(seed, 1)), replica: l.replica}
		for g.now = 10; g.now < 2000; g.now++ {
			e := g.entry()
			err := l.checkDealt(l.follow(e))
			if err == nil && g.IntN(10) == 0 && l.Seq() > 40 && l.store.State().Level >= member.Shared {
				err = l.checkReport(l.Seq()-g.Uint64N(40), g.now)
			}
			if err != nil {
				t.Fatalf("SEED=%d: %v", seed, err)
			}
			for id, c := range l.consumers().All() {
				if c.Due() != queue.AtOnce && !l.balances(id, l.accounted(id)) {
					t.Fatalf("SEED=%d: after %+v, consumer %d has %+v, and owes %d", seed, e, id, c.Counts(), l.owed[id])
				}
			}
		}
		l.follow(entry.Tidy{Time: 5000})
		for id, c := range l.consumers().All() {
			purged := l.drain(id)
			if after := c.Counts(); !l.balances(id, l.accounted(id)+purged) || after.DeadLetters != 0 || after.Bytes != 0 {
				t.Errorf("SEED=%d: consumer %d owed %d, and was drained to %+v with %d purged", seed, id, l.owed[id], after, purged)
			}
		}
		if left := l.leftovers(); len(left) > 0 {
			t.Errorf("SEED=%d: these are left: %q", seed, left)
		}
	}
}
