package consumer

import (
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Apply implements [Engine].
func (t *Table) Apply(e entry.Entry, local bool) (outcome entry.Outcome) {
	change := func(id uint64, now int64, f func(*update)) {
		if c := t.live(id); c != nil {
			t.change(c, now, f)
		} else {
			outcome.Err = ErrGone
		}
	}
	switch e := e.(type) {
	case entry.Define:
		outcome.Err = t.define(e.Settings, e.If)
	case entry.Remove:
		outcome.Err = t.remove(e.Name)
	case entry.Hold:
		change(e.Consumer, 0, func(u *update) { u.hold(e) })
	case entry.Join:
		if c := t.live(e.Consumer); c != nil && !c.settings.Exclusive { // it writes nothing, so a storm of workers costs no sync
			t.show(c)
		} else {
			change(e.Consumer, e.Time, func(u *update) { u.join(e.Worker) })
		}
	case entry.Leave:
		change(e.Consumer, e.Time, func(u *update) { u.leave(e.Worker) })
	case entry.Claim:
		change(e.Consumer, e.Time, func(u *update) { u.claim(e.Workers, local) })
	case entry.Acks:
		change(e.Receipts[0].Consumer, e.Time, func(u *update) { outcome = ackAll(u, e.Receipts) })
	case entry.DeadLetterAction:
		change(e.Consumer, e.Time, func(u *update) { outcome.Changed = u.redriveOrPurge(e) })
	case entry.Tidy:
		t.tidy(e.Time)
	case entry.ForgetReports:
		t.reports.Forget(t.batch, e.Before, e.MaxBytes)
	case entry.ForgetSuperseded:
		for p, seq := range e.Through {
			t.marks.Forget(t.batch, p, seq)
		}
	}
	return outcome
}

// Settle implements [Engine].
func (t *Table) Settle(e entry.Settle, allow func() error) (outcome entry.Outcome) {
	c := t.live(e.Receipt.Consumer)
	if c == nil || c.settings.ForMQTT() {
		return entry.Outcome{Err: ErrGone}
	}
	t.change(c, e.Time, func(u *update) {
		changed, err := u.settle(e.Answer, allow)
		if outcome.Err = err; changed {
			outcome.Changed = 1
		}
	})
	return outcome
}

func (t *Table) define(s consume.Settings, condition entry.Condition) error {
	state, c := t.batch.State(), t.byName[s.Name]
	switch {
	case condition == entry.Absent && c != nil, condition == entry.SameTemplate && (c == nil || c.settings.Template != s.Template):
		return nil
	case c == nil:
		state.Consumers++
		c = t.add(state.Consumers, s.Name)
		if s.Start == consume.StartOldest && state.Floor < state.Head {
			c.chores.intake = intake{after: state.Floor, through: state.Head, due: t.queues.Mark()}
		}
	case s.Subject != "" && !slices.Equal(c.settings.Patterns(), s.Patterns()):
		return fault.Errorf(fault.Conflict,
			`the consumer %q exists on %q, and "subject" cannot change that; give "subjects" to change its patterns, or choose another name`,
			s.Name, c.settings.Patterns())
	default:
		s.Start = c.settings.Start
	}
	t.change(c, 0, func(u *update) {
		u.configure(s)
		u.doChores()
	})
	return nil
}

func (t *Table) remove(name string) error {
	c := t.byName[name]
	if c == nil {
		return NoSuchConsumer(name)
	}
	delete(t.byName, name)
	t.change(c, 0, func(u *update) {
		u.chores = chores{removing: true}
		u.doChores()
	})
	return nil
}

func (u *update) hold(e entry.Hold) {
	if s := *u.settings; s.HasSink() && s.Webhook.URL == e.URL && (e.Until == 0 || e.Until > s.Hold.Until) {
		s.Hold = e.Hold
		u.configure(s)
	}
}

// tidy gives the busy consumers their turns by the time, so that none waits for another to finish.
func (t *Table) tidy(now int64) {
	t.queues.Tidy(now, &t.marks, 4*entryBudget, func(seq, turn uint64) { report.Release(t.batch, seq, turn) })
	for budget := entryBudget; t.busy.Len() > 0 && budget > 0; {
		id, _ := t.busy.GetAt(int(uint64(now) % uint64(t.busy.Len())))
		t.change(t.byID[id], now, func(u *update) {
			u.budget = budget
			u.countDropped(u.backlog.CatchUp(u.batch, &u.budget))
			u.doChores()
			budget = u.budget - entryBudget/8
		})
	}
}

// CheckRoom implements [Engine].
func (t *Table) CheckRoom(items []entry.Item, exempt func(*entry.Item) bool) error {
	if len(t.byID) == 0 {
		return nil
	}
	trial := t.queues.Try()
	defer trial.End()
	for i := range items {
		if exempt(&items[i]) {
			continue
		}
		if id := trial.Add(&items[i].Message, t.reserveFor(items[i].Supersedes)); id != 0 {
			t.byID[id].refusals++
			return fault.AtIndex(i, errNoRoom(t.byID[id].settings, &items[i].Message))
		}
	}
	return nil
}

// reserveFor lets a message into a full consumer whose messages it may cancel. To find out
// how much it does cancel, apply would have to read the backlog of each such consumer.
func (t *Table) reserveFor(supersedes subject.Set) queue.Reserve {
	const least = 64 << 10
	if len(supersedes) == 0 {
		return nil
	}
	return func(id uint64) int64 {
		s := t.byID[id].settings
		for _, p := range s.Patterns() {
			if slices.ContainsFunc(supersedes, p.Overlaps) {
				return max(least, queue.Slack(s.MaxBytes))
			}
		}
		return 0
	}
}

func errNoRoom(s *consume.Settings, m *message.Message) error {
	if queue.Cost(m.Size()) > s.MaxBytes {
		return fault.Errorf(fault.StorageFull,
			`the consumer %q would have to keep this message, which is larger than its max_bytes of %d; raise that, or give it "when_full":"drop"`,
			s.Name, s.MaxBytes)
	}
	return fault.Errorf(fault.StorageFull,
		`the consumer %q has used up its max_bytes of %d, and would have to keep this message; `+
			`start a worker, purge its dead letters, raise its max_bytes, or give it "when_full":"drop"`, s.Name, s.MaxBytes)
}

// Offer implements [Engine].
func (t *Table) Offer(m *message.Message, supersedes subject.Set) {
	for _, p := range supersedes {
		t.marks.Add(t.batch, p, m.Seq, m.Time)
		t.changes.Superseded = true
	}
	if turn := t.queues.Offer(m); turn != 0 || m.DeliverAt != 0 || supersedes != nil {
		h := report.NewHeader(m, turn)
		h.Supersedes = supersedes
		t.reports.Begin(t.batch, m.Seq, h)
	}
}

// GatherOffers implements [Engine].
func (t *Table) GatherOffers(on bool) {
	t.queues.Gather(on)
}
