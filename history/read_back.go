package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Last returns the seq after which the last n messages of the range begin. Its cost does
// not grow with the messages of other subjects that have come since.
func (s messageReader) Last(r Range, n int) (after uint64, err error) {
	after = r.Through
	if !s.aboveFloor(&r) {
		return after, nil
	}
	p := pager{index: s.subjectIndex, lend: s.read}
	_, err = p.scanDenseBack(&r, func(m *message.Message) bool {
		after, n = m.Seq-1, n-1
		return n > 0
	})
	if err == nil && n > 0 && r.After < r.Through {
		var made *plan
		if made, err = p.planBack(r, n, n); err == nil && len(made.seqs) > 0 {
			after = made.seqs[0] - 1
		}
	}
	if err != nil {
		return 0, fmt.Errorf("find the last messages: %w", err)
	}
	return after, nil
}

// ReadBack is [Store.Read] from the other end: it visits up to n of the last messages of the range, newest first,
// and returns the Through of what is left to read.
func (s messageReader) ReadBack(payer fair.Payer, r Range, n int, visit func(*message.Message) bool) (through uint64, err error) {
	after := r.After
	if !s.aboveFloor(&r) {
		return after, nil
	}
	if err := s.pager(payer).retreat(&r, n, visit); err != nil {
		return 0, fmt.Errorf("read history back from %d: %w", r.Through, err)
	}
	if r.Through == r.After {
		return after, nil
	}
	return r.Through, nil
}

// retreat takes up to n messages off the end of r.
func (p pager) retreat(r *Range, n int, visit func(*message.Message) bool) error {
	if kept := p.plans.find(r.Patterns, r.Through); kept != nil && !kept.scan {
		return p.followBack(kept, r, n, visit)
	}
	// Most who read back want one page. Only for one who has used up a plan is it worth listing more.
	goesOn := p.plans.find(r.Patterns, r.Through+1) != nil
	sparse, err := p.scanDenseBack(r, func(m *message.Message) bool {
		n--
		return visit(m) && n > 0
	})
	if err != nil || !sparse {
		return err
	}
	most := n
	if goesOn {
		most = max(n, p.plans.room(p.payer))
	}
	made, err := p.planBack(*r, n, most)
	if err == nil {
		err = p.followBack(made, r, n, visit)
	}
	if err == nil && r.After < r.Through {
		p.plans.keep(p.payer, r.Patterns, made)
	}
	return err
}

// scanDenseBack is scanDense from the end of r, if that is worth a try. One subject always takes its index:
// however much of history it fills, any number of other messages may lie just there.
func (p pager) scanDenseBack(r *Range, visit func(*message.Message) bool) (sparse bool, _ error) {
	if len(r.Patterns) == 1 && r.Patterns.Exact() {
		return true, nil
	}
	patience := p.index.patience(*r)
	if patience == 0 {
		return true, nil
	}
	return p.scanDense(r, backward, patience, visit)
}

// followBack takes up to n messages off the end of r, which the plan lists.
func (p pager) followBack(plan *plan, r *Range, n int, visit func(*message.Message) bool) error {
	page := Range{r.Patterns, max(r.After, plan.after), r.Through}
	err := p.fetch(&page, backward, plan.within(page), n, visit)
	r.Through = page.Through
	return err
}

// planBack lists the last messages of r: at least n if it has them, and up to most where that costs little more.
func (p pager) planBack(r Range, n, most int) (*plan, error) {
	s := p.index.survey(r, most)
	if s.merge {
		return p.list(r, backward, s, n, most)
	}
	var seqs []uint64
	rest := r
	err := p.scan(&rest, backward, func(m *message.Message) bool {
		seqs = append(seqs, m.Seq)
		return len(seqs) < most
	})
	if err != nil || len(seqs) >= n || rest.After == rest.Through {
		slices.Reverse(seqs)
		return &plan{after: rest.Through, through: r.Through, seqs: seqs}, err
	}
	spans := p.index.newestSubjects(&r, most)
	return p.merge(r, backward, spans, most)
}

// newestSubjects returns subjects among which the last n messages of the range must lie:
// the n that were published to last, and any that have been since the range's end. It narrows r to where no other subject has a message.
func (x *subjectIndex) newestSubjects(r *Range, n int) (spans []Span) {
	var newest []subjectState
	prune := func() {
		slices.SortFunc(newest, func(a, b subjectState) int { return cmp.Compare(b.last, a.last) })
		if len(newest) >= n {
			newest, r.After = newest[:n], newest[n-1].last-1
		}
	}
	var after subject.Subject
	for done := false; !done; {
		x.mu.RLock()
		after, done = x.subjects.Walk(r.Patterns, after, lockEffort, func(name subject.Subject, st *subjectState) bool {
			switch {
			case st.first > r.Through:
			case st.last > r.Through:
				spans = append(spans, Span{name, st.first - 1})
			case st.last > r.After:
				newest = append(newest, *st)
			}
			return true
		})
		x.mu.RUnlock()
		if done || len(newest) >= 2*n {
			prune()
		}
	}
	for _, st := range newest {
		spans = append(spans, Span{st.name, st.first - 1})
	}
	return spans
}
