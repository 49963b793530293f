package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/subject"
)

// TenantPlaceholder is the segment of a budget's match that names the tenant.
const TenantPlaceholder = "{tenant}"

// A Budget bounds each tenant of the subjects that it matches. Without [TenantPlaceholder],
// they are all one tenant. A zero field sets nothing.
type Budget struct {
	Match       subject.Pattern `config:"match"`
	MaxAge      time.Duration   `config:"max_age"`
	MaxBytes    Bytes           `config:"max_bytes"`
	MaxSubjects int             `config:"max_subjects"`
	PublishRate int             `config:"publish_rate"`
}

// Pattern selects the subjects of all its tenants.
func (b Budget) Pattern() subject.Pattern {
	return subject.Pattern(strings.Replace(string(b.Match), TenantPlaceholder, "*", 1))
}

// TenantSegment returns the segment that names the tenant, counted from 1, or zero if there is none.
func (b Budget) TenantSegment() int {
	return max(0, slices.Index(strings.Split(string(b.Match), "/"), TenantPlaceholder))
}

// Budgets are tried in order; only the first that matches a subject applies to it.
type Budgets []Budget

// longestAge returns the longest that a budget keeps any subject of p.
func (budgets Budgets) longestAge(p subject.Pattern) (age time.Duration) {
	for _, b := range budgets {
		if checkPattern(p) == nil && checkBudgetMatch(b, nil) == nil && b.Pattern().Overlaps(p) {
			age = max(age, b.MaxAge)
		}
	}
	return age
}

func (f *faults) addBudgets(budgets Budgets) {
	for i, b := range budgets {
		f.add(fmt.Sprintf("budgets[%d].match", i), checkBudgetMatch(b, budgets[:i]))
	}
}

func checkBudgetMatch(b Budget, earlier Budgets) error {
	if err := checkPattern(b.Match); err != nil {
		return err
	}
	if strings.ContainsAny(string(b.Pattern()), "{}") || b.Pattern() != b.Match && b.TenantSegment() == 0 {
		return fmt.Errorf("%q has other braces than one whole segment %s; write it like /t/%[2]s/**", b.Match, TenantPlaceholder)
	}
	for _, other := range earlier {
		if checkPattern(other.Match) == nil && other.Pattern().Covers(b.Pattern()) {
			return fmt.Errorf("%q would never apply, since %q comes first and matches all its subjects; put the narrower one first", b.Match, other.Match)
		}
	}
	return nil
}
