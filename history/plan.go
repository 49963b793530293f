package history

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Costs, in messages passed by a scan.
const (
	seekCost  = 16 // of a subject's index, or of one message
	looksEach = 3  // subjects in memory that can be looked at for one
)

// A plan serves for so many times its cost, so that a long read spends little on making plans.
const planWorth = 32

// A plan says how to read what some patterns select from a stretch of history: by a scan, or by a list.
// History only loses messages there, so a list stays good for whoever passes over those that have gone.
type plan struct {
	after, through uint64
	scan           bool
	seqs           []uint64 // ascending
	cheap          bool     // to make again, so that it is not worth keeping
}

// within returns the seqs that are in r.
func (p *plan) within(r Range) []uint64 {
	from, _ := slices.BinarySearch(p.seqs, r.After+1)
	to, _ := slices.BinarySearch(p.seqs, r.Through+1)
	return p.seqs[from:to]
}

// plan returns one for the start of r.
func (p pager) plan(r Range) (*plan, error) {
	room := p.plans.room(p.payer)
	s := p.index.survey(r, room)
	if !s.merge {
		return &plan{after: r.After, through: min(r.Through, r.After+uint64(max(pageCompared, planWorth*s.cost))), scan: true}, nil
	}
	return p.list(r, forward, s, pageMessages, room)
}

// list merges the subjects of a survey. The more that costs, the more messages it lists, within bounds.
func (p pager) list(r Range, d direction, s survey, least, most int) (*plan, error) {
	seeks := len(s.spans) + s.cost/seekCost
	made, err := p.merge(r, d, s.spans, min(most, max(least, planWorth*seeks)))
	if err == nil {
		made.cheap = planWorth*seeks <= pageMessages
	}
	return made, err
}

// merge lists the first n messages from one end of r, which must all be in the spans, by their subjects' indexes.
func (p pager) merge(r Range, d direction, spans []Span, n int) (*plan, error) {
	const seeksAtOnce = 512
	var seqs []uint64
	// prune keeps the best n and narrows the range to what could still beat them.
	prune := func() {
		slices.Sort(seqs)
		switch {
		case len(seqs) < n:
		case d == backward:
			seqs = slices.Delete(seqs, 0, len(seqs)-n)
			r.After = seqs[0] - 1
		default:
			seqs = seqs[:n]
			r.Through = seqs[n-1]
		}
	}
	var lower, upper []byte
	for some := range slices.Chunk(spans, seeksAtOnce) {
		err := p.lend(func(it *pebble.Iterator) error {
			first, next := d.moves(it)
			for _, span := range some {
				after := max(r.After, span.After)
				if after >= r.Through {
					continue
				}
				lower, upper = appendIndexKey(lower[:0], span.Subject, after+1), appendIndexKey(upper[:0], span.Subject, r.Through+1)
				it.SetBounds(lower, upper)
				for ok, taken := first(), 0; ok && taken < n; ok, taken = next(), taken+1 {
					seqs = append(seqs, seqOf(it.Key()))
				}
				if err := it.Error(); err != nil {
					return err
				}
				if len(seqs) >= 2*n {
					prune()
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	prune()
	return &plan{after: r.After, through: r.Through, seqs: seqs}, nil
}
