package retention

import (
	"context"
	"math"

	"github.com/tidegate/tidegate/gateway/tenant"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
)

const (
	// roundShare says that a round sets out to free one byte of history in so many. It reads history once at most,
	// so this bounds the cost of a trim. Parts that differ by less count as equals.
	roundShare = 32

	// roundPatience is how many milliseconds a round waits for more excess, before its weights are out of date.
	roundPatience = 10_000
)

// sizeSweep enforces history.max_bytes, by trimming the heaviest parts first. No index leads to a part's messages.
// So it works in rounds, each of which reads on through history, but only as fast as the excess calls for.
type sizeSweep struct {
	sweepTerms
	round   round
	expires int64
	barren  int // how many rounds in a row have found nothing that their parts can lose
}

func (s *sizeSweep) step(ctx context.Context, now int64) (more bool, err error) {
	n := s.node
	state := n.Hub.State()
	if state.Bytes <= s.policy.MaxBytes || s.oldestFirst(&state) {
		return false, nil
	}
	var limit int64
	var weights map[part]weight
	current := s.withTenants(func() {
		// What tenants have past their own limits is about to go, and must push out nobody else's.
		state, limit = n.Hub.State(), s.policy.MaxBytes+n.Tenants.Excess()
		if state.Bytes > limit && (len(s.round.quotas) == 0 || now >= s.expires) {
			weights = s.weigh(state.Bytes)
		}
	})
	if !current || state.Bytes <= limit {
		return false, nil
	}
	if weights != nil {
		s.round = s.round.next(weights, max(state.Bytes-limit, state.Bytes/roundShare)<<s.barren)
	}
	s.expires = now + roundPatience
	if err := s.trim(ctx, &state, limit); err != nil {
		return false, err
	}
	return s.goOn(state.Head), nil
}

// oldestFirst reports whether [floorSweep] must enforce the size instead.
func (t sweepTerms) oldestFirst(state *history.State) bool {
	return state.Level < member.Shared || state.Floor < t.pause.Head
}

// weigh returns all parts of a history of the given size. Messages without a publisher are one.
func (s *sizeSweep) weigh(total int64) map[part]weight {
	n, weights := s.node, map[part]weight{}
	n.Tenants.EachBytes(func(id tenant.ID, within int64) { weights[part{tenant: id}] = weight{bytes: within} })
	for publisher, u := range n.Store.Publishers() {
		weights[part{publisher: publisher}] = weight{u.Bytes - n.Tenants.PublisherBytes(publisher), u.After}
		total -= u.Bytes
	}
	weights[part{}] = weight{bytes: total - n.Tenants.PublisherBytes(0)}
	return weights
}

// trim takes the round's next messages.
func (s *sizeSweep) trim(ctx context.Context, state *history.State, limit int64) error {
	type victim struct {
		part  part
		bytes int64
	}
	var victims []victim
	n, r, trim := s.node, &s.round, entry.TrimMessages{MaxBytes: limit}
	due, unfinished, excess := map[part]int64{}, len(r.quotas), state.Bytes-limit
	reached, err := n.Store.Scan(max(r.from(), state.Floor), state.Head, func(m *message.Message) bool {
		p := s.partOf(m)
		left, seen := due[p]
		if seen && left <= 0 || !seen && r.quotas[p] <= 0 || m.Seq <= r.after[p] || n.Store.Trimmed(m) {
			return true
		}
		if !seen {
			left = s.due(p)
		}
		if left > 0 {
			trim.Seqs, victims = append(trim.Seqs, m.Seq), append(victims, victim{p, m.Size()})
			left, excess = left-m.Size(), excess-m.Size()
		}
		due[p] = left
		if left <= 0 {
			unfinished--
		}
		return excess > 0 && unfinished > 0 && len(victims) < sweepStep
	})
	var outcome entry.Outcome
	if err == nil && len(victims) > 0 {
		outcome, err = s.propose(ctx, trim)
	}
	if err != nil {
		return err
	}

	r.passed = reached
	if outcome.Changed < len(victims) {
		r.passed = trim.Seqs[outcome.Changed] - 1
	}
	for i, v := range victims[:outcome.Changed] {
		r.take(v.part, trim.Seqs[i], v.bytes)
	}
	for p, left := range due {
		if left <= 0 {
			delete(r.quotas, p)
		}
	}
	return nil
}

func (s *sizeSweep) partOf(m *message.Message) part {
	if id := tenant.Of(s.policy.Budgets, m.Subject); id != (tenant.ID{}) {
		return part{tenant: id}
	}
	return part{publisher: m.Publisher}
}

// due returns what a part has to lose now. That is less than its quota if it has aged, or another node has trimmed it.
func (s *sizeSweep) due(p part) int64 {
	n, bytes := s.node, int64(math.MaxInt64)
	switch {
	case p.tenant != tenant.ID{}:
		within, excess := n.Tenants.Bytes(p.tenant)
		bytes = within + excess
	case p.publisher != 0:
		bytes = n.Store.PublisherBytes(p.publisher) - n.Tenants.PublisherBytes(p.publisher)
	}
	return min(s.round.quotas[p], bytes-s.round.level)
}

// goOn ends a round that has reached the head, and reports whether the next step should follow at once.
//
// A part may consist of deletions that have to stay. Each round that finds nothing else is followed by one
// that reaches lower, and at last by one that looks at everything again.
func (s *sizeSweep) goOn(head uint64) bool {
	r := &s.round
	if r.took {
		s.barren = 0
	}
	if r.passed < head {
		return true
	}
	stuck := false
	for p := range r.quotas {
		r.after[p], stuck = head, stuck || !r.took && s.due(p) > 0
	}
	clear(r.quotas)
	switch {
	case stuck && r.level == 0:
		clear(r.after)
	case stuck:
		s.barren++
	}
	return r.took
}
