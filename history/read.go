package history

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A messageReader finds messages in history. Any goroutine may use it.
type messageReader struct {
	*database
	*subjectIndex
	plans *planCache
}

// A Range is the messages of some subjects whose seq is past After and at most Through.
type Range struct {
	Patterns subject.Set
	After    uint64
	Through  uint64
}

// The most that one page of a read does.
const (
	pageMessages  = 512      // found through the index
	pageScanBytes = 4 << 20  // looked at by a scan
	pageCompared  = 64 << 10 // comparisons of a subject with a pattern
)

// Read visits one page of the range, oldest first, until visit returns false. It
// returns the seq that it got to, from which the next page goes on; a page may be
// empty. A message is valid only during its visit. Read skips what has been trimmed:
// see [Store.Gap]. What it finds out about later pages is kept for a while, at the payer's cost.
func (s messageReader) Read(payer fair.Payer, r Range, visit func(*message.Message) bool) (reached uint64, err error) {
	return s.pager(payer).read(r, visit)
}

// Scan is [Store.Read] for all subjects. It also visits the trimmed messages that are kept: see [Store.Trimmed].
func (s messageReader) Scan(after, through uint64, visit func(*message.Message) bool) (reached uint64, err error) {
	r := Range{After: after, Through: through}
	err = s.read(func(it *pebble.Iterator) error {
		return scan(it, &r, forward, nil, visit)
	})
	return r.After, err
}

// ForgetPlans frees what reads have kept for later pages, unless it has been used since the last call.
func (s messageReader) ForgetPlans() {
	s.plans.forgetIdle()
}

// A pager reads one page. It borrows an iterator for a bounded step at a time.
type pager struct {
	index *subjectIndex
	lend  func(func(*pebble.Iterator) error) error
	plans *planCache // without it, a page depends on nothing but the store
	payer fair.Payer
}

func (s messageReader) pager(payer fair.Payer) pager {
	return pager{index: s.subjectIndex, lend: s.read, plans: s.plans, payer: payer}
}

func (p pager) read(r Range, visit func(*message.Message) bool) (reached uint64, err error) {
	if !p.index.aboveFloor(&r) {
		return r.Through, nil
	}
	if err := p.advance(&r, visit); err != nil {
		return 0, fmt.Errorf("read history after %d: %w", r.After, err)
	}
	return r.After, nil
}

// advance takes a page off the start of r.
func (p pager) advance(r *Range, visit func(*message.Message) bool) error {
	if kept := p.plans.find(r.Patterns, r.After+1); kept != nil {
		return p.follow(kept, r, visit)
	}
	if patience := p.index.patience(*r); patience > 0 {
		sparse, err := p.scanDense(r, forward, patience, visit)
		if err != nil || !sparse {
			return err
		}
	}
	made, err := p.plan(*r)
	if err == nil {
		err = p.follow(made, r, visit)
	}
	if err == nil && r.After < made.through {
		p.plans.keep(p.payer, r.Patterns, made)
	}
	return err
}

// follow takes a page off the start of r, which the plan covers.
func (p pager) follow(plan *plan, r *Range, visit func(*message.Message) bool) error {
	page := Range{r.Patterns, r.After, min(r.Through, plan.through)}
	var err error
	if plan.scan {
		err = p.scan(&page, forward, visit)
	} else {
		err = p.fetch(&page, forward, plan.within(page), pageMessages, visit)
	}
	r.After = page.After
	return err
}

// fetch takes up to n messages off one end of r, given the seqs of all of them. It passes over those that have gone since.
func (p pager) fetch(r *Range, d direction, seqs []uint64, n int, visit func(*message.Message) bool) error {
	whole := len(seqs) <= n
	seqs = d.first(seqs, n)
	if len(seqs) == 0 {
		d.passAll(r)
		return nil
	}
	return p.lend(func(it *pebble.Iterator) error {
		it.SetBounds(messageKey(r.After+1), messageKey(r.Through+1))
		wanted := true
		err := visitEach(it, seqs, func(_ int, m *message.Message) bool {
			d.pass(r, m.Seq)
			wanted = p.index.Trimmed(m) || visit(m)
			return wanted
		})
		switch {
		case err != nil || !wanted:
		case whole:
			d.passAll(r)
		default:
			d.pass(r, seqs[len(seqs)-1])
		}
		return err
	})
}
