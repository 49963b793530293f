package tenant

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

// Totals returns how many tenants there are, and the refusals of all that there ever were.
func (t *Table) Totals() (tenants int, refused Refusals) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.tenants), t.refused
}

// List returns a page of tenants, those with the most history first. maxAge is history.max_age.
func (t *Table) List(q wire.TenantQuery, maxAge time.Duration, now time.Time) wire.TenantPage {
	type ranked struct {
		wire.TenantRank
		*tenant
	}
	compare := func(a, b wire.TenantRank) int {
		if a.Bytes != b.Bytes {
			return cmp.Compare(b.Bytes, a.Bytes)
		}
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Budget, b.Budget))
	}
	var best []ranked
	var next *wire.TenantRank // the best of those that did not fit
	prune := func() {
		slices.SortFunc(best, func(a, b ranked) int { return compare(a.TenantRank, b.TenantRank) })
		if len(best) > q.Limit {
			best, next = best[:q.Limit], new(best[q.Limit].TenantRank)
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	page := wire.TenantPage{Tenants: []wire.Tenant{}, Counting: !t.count.finished()}
	for id, tn := range t.tenants {
		if q.Tenant != "" && q.Tenant != id.Name {
			continue
		}
		page.Total++
		rank := wire.TenantRank{Bytes: tn.bytes, Budget: id.Budget, Name: id.Name}
		if (q.After == nil || compare(rank, *q.After) > 0) && (next == nil || compare(rank, *next) < 0) {
			best = append(best, ranked{rank, tn})
		}
		if len(best) > 2*q.Limit {
			prune()
		}
	}
	prune()
	for _, r := range best {
		page.Tenants = append(page.Tenants, t.usage(r.tenant, maxAge, now))
	}
	if next != nil {
		page.NextPage = best[len(best)-1].Page()
	}
	return page
}

func (t *Table) usage(tn *tenant, maxAge time.Duration, now time.Time) wire.Tenant {
	b := t.budget(tn)
	messages, bytes := tn.rates(now)
	return wire.Tenant{
		Tenant: tn.id.Name, Budget: b.Match(), Bytes: tn.bytes, Messages: tn.messages, Subjects: tn.subjects,
		MessagesPerSecond: math.Round(messages*10) / 10, BytesPerSecond: math.Round(bytes),
		Refused: wire.TenantRefusals{PublishRate: tn.refused.Rate, MaxSubjects: tn.refused.Subjects},
		Limits: wire.TenantLimits{
			MaxAgeMS: cmp.Or(b.MaxAge, maxAge).Milliseconds(), MaxBytes: b.MaxBytes, MaxSubjects: b.MaxSubjects, PublishRate: b.PublishRate,
		},
	}
}
