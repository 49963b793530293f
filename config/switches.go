package config

import "github.com/tidegate/tidegate/internal/subject"

// A Switch is what one rule says of a feature that is on or off.
type Switch struct {
	Match subject.Pattern `json:"match"`
	On    bool            `json:"on"`
}

// Switches are those of all the rules that say something of one feature, in their order. So a rule that is
// silent on the feature cannot turn it off.
type Switches []Switch

// On reports whether the feature is on for a subject.
func (switches Switches) On(name subject.Subject) bool {
	for _, s := range switches {
		if s.Match.Match(name) {
			return s.On
		}
	}
	return false
}

// OnForAny reports whether a rule that turns the feature on selects any subject of p, unless an earlier one turns it off for all of them.
func (switches Switches) OnForAny(p subject.Pattern) bool {
	for _, s := range switches {
		if s.On && s.Match.Overlaps(p) || s.Match.Covers(p) {
			return s.On
		}
	}
	return false
}

// Sender returns where messages say who sent them.
func (rules Rules) Sender() Switches {
	return rules.switches(func(r Rule) *bool { return r.Sender })
}

// Watchers returns where subscriptions are counted.
func (rules Rules) Watchers() Switches {
	return rules.switches(func(r Rule) *bool { return r.Watchers })
}

func (rules Rules) switches(field func(Rule) *bool) (switches Switches) {
	for _, r := range rules {
		if field(r) != nil {
			switches = append(switches, Switch{Match: r.Match, On: *field(r)})
		}
	}
	return switches
}
