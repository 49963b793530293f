package retention

import (
	"context"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/subject"
)

const (
	maxEmptySubjects = 10_000  // that keep a mark of their own
	maxFloors        = 250_000 // from here on, a new one is for a whole budget or for all that has none
)

// foldSweep bounds the memory of subjects that have only a mark left, since the floor of all history may not pass
// that for a month. It folds the oldest marks into the floors of patterns. A pass that is not enough is
// followed by a rest of fifty times as long.
type foldSweep struct {
	node *Node
	keep int // empty subjects

	after      uint64 // how far this pass has come; zero between passes
	began, due int64
}

func (s *foldSweep) step(ctx context.Context, now int64) (more bool, err error) {
	n, terms := s.node, s.node.Policy.Load()
	excess := n.Store.EmptySubjects() - s.keep
	if excess <= 0 || now < s.due || n.Hub.State().Level < member.Shared {
		s.after = 0
		return false, nil
	}
	if s.after == 0 {
		s.began = now
	}
	var empty []history.EmptySubject
	empty, s.after = n.Store.EmptyAfter(s.after)

	var e entry.FoldMarks
	folds := map[[2]string]int{} // by their patterns
	for _, gone := range empty {
		// What a rule trims stays exact for as long as history would have kept it. Not so the watchers, which any reader can multiply.
		age := terms.HistoryAge(gone.Name)
		exact := terms.For(gone.Name).MaxAge < age && gone.Time >= now-age.Milliseconds() && !gone.Name.ShowsWatchers()
		if excess == 0 || exact {
			continue
		}
		fold := narrowFold(terms.Budgets, gone)
		if n.Store.Floors() >= maxFloors && !n.Store.HasFloor(fold) {
			fold = wideFold(terms.Budgets, gone.Name)
		}
		key := [2]string{string(fold.Match), fold.Except.Key()}
		if _, ok := folds[key]; !ok {
			folds[key], e.Folds = len(e.Folds), append(e.Folds, fold)
		}
		e.Folds[folds[key]].Subjects = append(e.Folds[folds[key]].Subjects, gone.Name)
		excess--
	}
	if s.after == 0 && excess > 0 {
		s.due = now + min(50*(clock.Millis()-s.began), 60_000)
	}
	if len(e.Folds) > 0 {
		_, err = n.commit(ctx, e)
	}
	return s.after != 0, err
}

// narrowFold returns the floor for a subject: its tenant's, or else that of the grant under which it was filled.
func narrowFold(budgets policy.Budgets, gone history.EmptySubject) entry.Fold {
	if i := budgets.Find(gone.Name); i >= 0 {
		return foldInto(budgets[i].PatternOf(budgets[i].Tenant(gone.Name)), budgets[:i])
	}
	return foldInto(gone.Grant.Around(gone.Name), budgets)
}

func wideFold(budgets policy.Budgets, name subject.Subject) entry.Fold {
	if i := budgets.Find(name); i >= 0 {
		return foldInto(budgets[i].Pattern, budgets[:i])
	}
	return foldInto(subject.Shape(0).Around(name), budgets)
}

func foldInto(p subject.Pattern, except policy.Budgets) entry.Fold {
	return entry.Fold{Match: p, Except: except.Overlapping(p)}
}
