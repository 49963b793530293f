package retention

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/gateway/tenant"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/subject"
)

// budgetSweep enforces the max_bytes of the budgets, in passes over the tenants that are past it.
type budgetSweep struct {
	sweepTerms
	waiting []tenant.ID // what is left of this pass
}

func (s *budgetSweep) step(ctx context.Context, _ int64) (more bool, err error) {
	n := s.node
	if n.Hub.State().Floor < s.pause.Head {
		return false, nil
	}
	if len(s.waiting) == 0 {
		s.waiting = n.Tenants.Over()
	}
	oldest, err := n.Tenants.Oldest(s.waiting, sweepStep)
	if err != nil || len(oldest) == 0 {
		return false, err
	}

	// The excess is read last. So if another node has trimmed meanwhile, this one takes too little and not too much.
	trim := entry.TrimSubjects{Through: map[subject.Subject]uint64{}}
	var flooding []tenant.ID
	s.withTenants(func() {
		for i, found := range oldest {
			_, excess := n.Tenants.Bytes(s.waiting[i])
			for j := 0; j < len(found) && excess > 0; j++ {
				trim.Through[found[j].Subject] = found[j].Seq
				excess -= found[j].Size
			}
			more = more || excess > 0 && len(found) > 0
			if excess > 0 && len(found) >= sweepStep/8 {
				flooding = append(flooding, s.waiting[i])
			}
		}
	})
	s.waiting = s.waiting[len(oldest):]
	if len(s.waiting) > sweepStep { // one turn in a long pass would not keep up with these
		s.waiting = slices.Insert(s.waiting, sweepStep, flooding...)
	}
	if len(trim.Through) > 0 {
		_, err = s.propose(ctx, trim)
	}
	return more || len(s.waiting) > 0, err
}
