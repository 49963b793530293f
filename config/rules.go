package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Rule sets retention and defaults for the subjects that it matches.
// A zero field sets nothing.
type Rule struct {
	Match       subject.Pattern  `config:"match"`
	MaxMessages uint64           `config:"max_messages"`
	MaxAge      time.Duration    `config:"max_age"`
	SnapshotTTL time.Duration    `config:"snapshot_ttl"`
	QoS         message.QoS      `config:"qos"`
	Retained    *bool            `config:"retained"`
	Priority    message.Priority `config:"priority"`
	Sender      *bool            `config:"sender"`
	Watchers    *bool            `config:"watchers"`
}

// Rules are tried in order; only the first that matches a subject applies to it. The exception is a [Switch].
type Rules []Rule

// For returns the rule that applies to s, or the zero Rule.
func (rules Rules) For(s subject.Subject) Rule {
	for _, rule := range rules {
		if rule.Match.Match(s) {
			return rule
		}
	}
	return Rule{}
}

// Priority returns the default for a subscription: that of the first rule that covers all its patterns.
func (rules Rules) Priority(patterns subject.Set) message.Priority {
	for _, rule := range rules {
		if !slices.ContainsFunc(patterns, func(p subject.Pattern) bool { return !rule.Match.Covers(p) }) {
			return cmp.Or(rule.Priority, message.Normal)
		}
	}
	return message.Normal
}

// Ranked reports whether any rule gives subjects a priority other than the normal one.
func (rules Rules) Ranked() bool {
	return slices.ContainsFunc(rules, func(rule Rule) bool { return rule.Priority.Rank() != message.NormalRank })
}

func (f *faults) addRule(prefix string, rule Rule, historyAge time.Duration, budgets Budgets) {
	f.add(prefix+"match", checkPattern(rule.Match))
	switch budgetAge := budgets.longestAge(rule.Match); {
	case rule.MaxAge <= max(historyAge, budgetAge):
	case budgetAge > historyAge:
		f.add(prefix+"max_age", fmt.Errorf("%s is longer than its budget's max_age, %s, and a rule can only shorten that; raise the budget's",
			format(rule.MaxAge), format(budgetAge)))
	default:
		f.add(prefix+"max_age", fmt.Errorf("%s is longer than history.max_age, %s, and a rule can only shorten that; raise history.max_age",
			format(rule.MaxAge), format(historyAge)))
	}
	if rule.QoS != "" {
		f.add(prefix+"qos", checkQoS(rule.QoS))
	}
}

// AllStandard reports whether every subject of the patterns is standard, unless its publisher says otherwise.
func (rules Rules) AllStandard(patterns subject.Set) bool {
	return !slices.ContainsFunc(patterns, func(p subject.Pattern) bool {
		deciding := slices.IndexFunc(rules, func(r Rule) bool { return r.Match.Covers(p) || r.Match.Overlaps(p) && r.QoS != message.Standard })
		return deciding < 0 || rules[deciding].QoS != message.Standard
	})
}
