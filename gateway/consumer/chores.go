package consumer

import (
	"maps"
	"math"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// chores are the changes to a consumer that take more than one entry.
type chores struct {
	intake   intake
	review   uint64 // the seq from which its opened messages are yet to come under new settings, or zero
	removing bool
}

// An intake is the part of history that a new consumer has yet to take.
type intake struct {
	after, through uint64
	due            queue.Mark // the other delayed messages come through the schedule
}

func (u *update) doChores() {
	switch {
	case u.chores.removing:
		u.removeSome()
	case u.chores.review != 0:
		u.reviewSome()
	case u.chores.intake != intake{}:
		u.takeInSome()
	case u.backlog.Closing() && u.caughtUp():
		u.openSome()
	}
}

// configure puts the consumer under other settings, or its first.
func (u *update) configure(s consume.Settings) {
	before := u.settings
	u.settings = &s
	u.batch.Put(u.address(history.ConsumerSettings, 0), (*storedSettings)(&s))
	u.backlog.Allow(u.allowance())
	u.table.watch(u.consumer)
	u.table.queues.Follow(&u.backlog, s.Patterns(), s.ByPriority, limitsOf(&s))
	if !s.Exclusive {
		u.owner = 0
	}
	if before != nil && (before.Ordered != s.Ordered || before.MaxAttempts > s.MaxAttempts || before.MaxAge != s.MaxAge || before.ByPriority != s.ByPriority) {
		u.chores.review = 1
	}
}

// reviewSome files messages anew, in order of their seqs.
func (u *update) reviewSome() {
	from, through := u.chores.review, uint64(math.MaxUint64-1)
	var seqs []uint64
	u.batch.Walk(u.address(history.Opened, max(from, u.opened.all.from)), func(at history.Address, _ *record.Reader) bool {
		seqs = append(seqs, at.A)
		if !u.budget.Spend(2 * recordWork) {
			through = at.A
		}
		return at.A < through
	})
	for seq := range u.flights.bySeq {
		if from <= seq && seq <= through {
			seqs = append(seqs, seq)
		}
	}
	slices.Sort(seqs)
	for _, seq := range seqs {
		if f := u.flights.bySeq[seq]; f != nil {
			u.order.unlink(&f.Message)
			u.order.link(&f.Message)
			u.table.flying.touch(f)
		} else if f := u.stored.expect(seq); f != nil {
			m := u.take(f)
			u.order.unlink(m)
			u.order.link(m)
			u.wait(m)
		}
	}
	u.chores.review = (through + 1) % math.MaxUint64
}

// takeInSome adds one page of history to the backlog.
func (u *update) takeInSome() {
	in := &u.chores.intake
	var found []message.Message
	in.after = u.batch.ReadPage(history.Range{Patterns: u.settings.Patterns(), After: in.after, Through: in.through}, func(m *message.Message) bool {
		if in.due.WasDue(m) && !queue.IsScheduled(u.batch, m) && !u.batch.Condemns(m.Subject, m.Seq) {
			found = append(found, *m) // only the length of its data is used
		}
		return u.budget.Spend(1)
	})
	u.inherit(found)
	u.table.reports.BeginMissing(u.batch, found)
	if in.after >= in.through {
		*in = intake{}
	}
}

// inherit adds messages that are older than the consumer. Nobody could be refused for them, so they have room of their own.
func (u *update) inherit(messages []message.Message) {
	u.table.queues.Gather(true)
	for i := range messages {
		u.table.queues.Inherit(&u.backlog, &messages[i])
		u.grace += queue.Cost(messages[i].Size())
	}
	u.table.queues.Gather(false)
}

// openSome reads on, so that the consumer can leave a queue that it no longer selects.
func (u *update) openSome() {
	backlog := u.table.queues.Scan(&u.backlog, &u.budget, queue.AnyRank, 1)
	for u.backlog.Leaving() > 0 && u.budget.Spend(1) {
		if e, ok := backlog.Next(); ok && !u.has(&e) {
			m := &u.read(&e).Message
			u.order.link(m)
			u.wait(m)
		}
	}
	u.backlog.CatchUp(u.batch, &u.budget)
}

// removeSome deletes what a removed consumer has, and at last the consumer.
func (u *update) removeSome() {
	for _, seq := range slices.Sorted(maps.Keys(u.flights.bySeq)) {
		u.forget(u.land(u.flights.bySeq[seq]))
	}
	done := u.table.queues.Abandon(&u.backlog, &u.budget)
	for u.dead.count+u.opened.all.count > 0 && u.budget.Spend(1) {
		take := u.takeOldestOpened
		if u.dead.count > 0 {
			take = u.takeOldestLetter
		}
		if m := take(); m != nil {
			u.forget(m)
		}
	}
	if done && u.dead.count+u.opened.all.count == 0 {
		u.table.delete(u.consumer)
	}
}
