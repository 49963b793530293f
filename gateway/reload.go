package gateway

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// FollowSettings brings up to date what is made from the settings, and so cannot read them at each use.
// For up to a second it also does the work that follows from them, and leaves the rest to the tasks.
func (g *Gateway) FollowSettings(ctx context.Context) {
	cfg, templates := g.config.Load(), g.policy.Own().Templates
	g.hub.SetTailBytes(int64(cfg.Limits.TailBytes))
	g.Views.SetMaxBytes(int64(cfg.Limits.QueryBytes))
	recounting := false
	g.inspector.lend(func(machine *state.Machine) {
		g.policy.SetOwn(policy.Of(*cfg), g.hub.State().Members)
		recounting = g.followBudgets(machine)
	})

	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	finish := func(step task.Step) {
		var err error // which the task meets again
		for more := true; more && err == nil && ctx.Err() == nil; {
			more, err = step(ctx, clock.Millis())
		}
	}
	if recounting {
		finish(g.countMoreTenants)
	}
	if g.policy.Own().Templates != templates {
		finish((&templateSweep{parts: g.parts}).step)
	}
}

// followBudgets has the tenants counted again if subjects may now belong to others. Nothing is applied meanwhile.
func (p *parts) followBudgets(machine *state.Machine) (recounting bool) {
	budgets := p.policy.Load().Budgets
	if p.tenants.HasSame(budgets) {
		p.tenants.SetLimits(budgets)
		return false
	}
	p.tenants.Recount(budgets, p.walkSnapshots)
	for name := range machine.Sessions().WillSubjects() {
		p.tenants.CountWills(name, 1)
	}
	return true
}

func (p *parts) walkSnapshots(patterns subject.Set, after subject.Subject, visit func(subject.Subject)) (last subject.Subject, done bool) {
	return p.hub.WalkSomeSnapshots(patterns, after, func(v *snapshot.Version) bool {
		visit(v.Subject)
		return true
	})
}

func (p *parts) countMoreTenants(context.Context, int64) (more bool, err error) {
	p.inspector.lend(func(*state.Machine) { err = p.tenants.Count() })
	return !p.tenants.Counted(), err
}
