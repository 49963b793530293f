package retention

import (
	"context"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/subject"
)

// budgetSweep enforces the max_bytes of the budgets.
type budgetSweep struct{ sweepTerms }

func (s budgetSweep) step(ctx context.Context, _ int64) (more bool, err error) {
	n := s.node
	over := n.Tenants.Over(sweepStep)
	if len(over) == 0 || n.Hub.State().Floor < s.pause.Head {
		return false, nil
	}
	var oldest [][]history.Posting
	for room := sweepStep; room > 0 && len(oldest) < len(over); {
		found, err := n.Tenants.Oldest(over[len(oldest)], room)
		if err != nil {
			return false, err
		}
		oldest, room = append(oldest, found), room-len(found)
	}

	// The excess is read last. So if another node has trimmed meanwhile, this one takes too little and not too much.
	trim := entry.TrimSubjects{Through: map[subject.Subject]uint64{}}
	n.between(func() {
		for i, found := range oldest {
			_, excess := n.Tenants.Bytes(over[i])
			for ; excess > 0 && len(found) > 0; found = found[1:] {
				trim.Through[found[0].Subject] = found[0].Seq
				excess -= found[0].Size
			}
			more = more || excess > 0
		}
	})
	if len(trim.Through) == 0 {
		return false, nil
	}
	_, err = s.propose(ctx, trim)
	return more || len(oldest) < len(over) || len(over) == sweepStep, err
}
