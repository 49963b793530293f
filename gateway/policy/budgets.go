package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Budget is a [config.Budget] in a form that is quick to match. A limit of zero is none.
type Budget struct {
	Pattern     subject.Pattern `json:"match"`                   // with * for the tenant
	Segment     int             `json:"tenant_segment,omitzero"` // which one that is, from 1
	MaxAge      time.Duration   `json:"max_age,omitzero"`
	MaxBytes    int64           `json:"max_bytes,omitzero"`
	MaxSubjects int64           `json:"max_subjects,omitzero"`
	PublishRate int64           `json:"publish_rate,omitzero"`
}

// Tenant returns whose a subject of the budget is. It shares the subject's memory.
func (b *Budget) Tenant(name subject.Subject) (tenant string) {
	rest := string(name[1:])
	for range b.Segment {
		tenant, rest, _ = strings.Cut(rest, "/")
	}
	return tenant
}

// PatternOf selects the subjects of one tenant.
func (b *Budget) PatternOf(tenant string) subject.Pattern {
	if b.Segment == 0 {
		return b.Pattern
	}
	segments := strings.Split(string(b.Pattern), "/")
	segments[b.Segment] = tenant
	return subject.Pattern(strings.Join(segments, "/"))
}

// Match returns it as the settings have it.
func (b *Budget) Match() subject.Pattern {
	return b.PatternOf(config.TenantPlaceholder)
}

// Budgets are tried in order.
type Budgets []Budget

// Find returns the index of the one that applies to a subject, or -1.
func (budgets Budgets) Find(name subject.Subject) int {
	for i := range budgets {
		if budgets[i].Pattern.Match(name) {
			return i
		}
	}
	return -1
}

// Overlapping returns the patterns of those that may take subjects of p.
func (budgets Budgets) Overlapping(p subject.Pattern) subject.Set {
	var patterns []subject.Pattern
	for _, b := range budgets {
		if b.Pattern.Overlaps(p) {
			patterns = append(patterns, b.Pattern)
		}
	}
	return subject.NewSet(patterns...)
}

// widened returns the budgets with limits that allow all that another member's do.
// One whose tenants that member does not have in the same way is left without limits.
func (budgets Budgets) widened(others Budgets) Budgets {
	wide := slices.Clone(budgets)
	for i := range wide {
		b, other := &wide[i], Budget{}
		j := slices.IndexFunc(others, func(o Budget) bool { return o.Pattern == b.Pattern && o.Segment == b.Segment })
		if j >= 0 && slices.Equal(budgets[:i].Overlapping(b.Pattern), others[:j].Overlapping(b.Pattern)) {
			other = others[j]
		}
		b.MaxBytes, b.MaxSubjects, b.PublishRate = wider(b.MaxBytes, other.MaxBytes), wider(b.MaxSubjects, other.MaxSubjects), wider(b.PublishRate, other.PublishRate)
	}
	return wide
}
