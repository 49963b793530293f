package gateway

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
)

// A Publisher checks drafts, and proposes them with the time and the policy written in.
type Publisher struct {
	*parts
	countsPaused atomic.Bool // a count limit would remove messages that retention must leave alone
}

// Publish publishes all of the drafts or none, and returns once they are as durable as their QoS asks.
// It calls accepted when only that wait is left. An error that one draft caused has its index.
func (p *Publisher) Publish(ctx context.Context, caller *grant.Caller, drafts []message.Draft, accepted func()) ([]message.Result, error) {
	answer := journal.NewAnswer()
	if err := p.propose(ctx, caller, drafts, manner{alone: true, impatient: true}, answer.Give); err != nil {
		return nil, err
	}
	accepted()
	outcome, err := answer.Wait(ctx)
	return outcome.Results, err
}

// PublishAsync is [Publisher.Publish] for a caller that goes on meanwhile. Unless it
// fails at once, done is called with the outcome, in the order of the calls; it must not block.
// Alone says that the caller has no other publish under way, which this one must not pass.
func (p *Publisher) PublishAsync(ctx context.Context, caller *grant.Caller, drafts []message.Draft, alone bool, done func(entry.Outcome)) error {
	return p.propose(ctx, caller, drafts, manner{alone: alone}, done)
}

// A manner is how a publish is proposed.
type manner struct {
	alone     bool                            // it may be urgent
	impatient bool                            // see [fair.Impatient]
	wrap      func(entry.Publish) entry.Entry // if not nil, it goes as a part of another entry
}

func (how manner) entry(e entry.Publish) entry.Entry {
	if how.wrap != nil {
		return how.wrap(e)
	}
	return e
}

func (p *Publisher) propose(ctx context.Context, caller *grant.Caller, drafts []message.Draft, how manner, done func(entry.Outcome)) error {
	e, err := p.check(ctx, caller, drafts)
	if err == nil {
		c := charged(caller, how.entry(e), how.alone && hurries(e))
		c.Impatient = how.impatient
		err = p.journal.Append(ctx, c, done)
	}
	if err != nil && fault.HeldBack(err) {
		p.usage.Add(caller.Payer(), fair.Use{Refusals: 1})
	}
	return err
}

// charged returns an entry as the journal takes it from a caller.
func charged(caller *grant.Caller, e entry.Entry, urgent bool) entry.Charged {
	if urgent {
		e = entry.Urgent{Entry: e}
	}
	return entry.Charged{Entry: e, Payer: caller.Payer()}
}

// hurries reports whether a publish is small, and each of its messages has a high priority or supersedes others.
func hurries(e entry.Publish) bool {
	const maxBytes = 64 << 10
	plain := func(it entry.Item) bool { return it.Message.Rank != message.HighRank && it.Supersedes == nil }
	return !slices.ContainsFunc(e.Items, plain) && e.Size() <= maxBytes
}

// KeyWindow returns the longest that an idempotency key is kept.
func (p *Publisher) KeyWindow() time.Duration {
	return p.policy.Load().KeyWindow
}

func (p *Publisher) newPublish(items []entry.Item) entry.Publish {
	return entry.Publish{Time: clock.Millis(), Items: items, MaxKeys: uint64(p.policy.Load().KeyBytes / history.KeyBytes)}
}

// check turns drafts into an entry, with the time and the policy written in.
func (p *Publisher) check(ctx context.Context, caller *grant.Caller, drafts []message.Draft) (entry.Publish, error) {
	e, err := p.compose(ctx, caller, drafts)
	if err == nil {
		err = p.capacity.check(caller.Payer(), &e)
	}
	if err != nil {
		return e, err
	}
	return e, p.tenants.Admit(e.Items, time.Now())
}

// compose is the part of check that asks for no room and spends no rate.
func (p *Publisher) compose(ctx context.Context, caller *grant.Caller, drafts []message.Draft) (entry.Publish, error) {
	caller, err := p.askRights(ctx, caller, drafts)
	if err != nil {
		return entry.Publish{}, err
	}
	e := p.newPublish(make([]entry.Item, len(drafts)))
	for i := range drafts {
		if e.Items[i], err = p.checkDraft(ctx, caller, &drafts[i]); err != nil {
			return e, fault.AtIndex(i, err)
		}
	}
	p.attribute(caller, e.Items)
	return e, nil
}
