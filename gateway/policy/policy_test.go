package policy

import (
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

func with(maxAge time.Duration, rules ...config.Rule) Policy {
	c := config.Default()
	c.History.MaxAge, c.Subjects = maxAge, rules
	return Of(c)
}

// joined returns the table of nodes that have joined one after the other.
func joined(policies ...Policy) (t member.Table) {
	for i, p := range policies {
		t = t.Merge(member.Shared, []member.Member{{Node: string(rune('a' + i)), Level: member.Shared, Policy: p.Encode()}})
	}
	return t
}

func TestWhateverAnyMemberWouldKeepIsKept(t *testing.T) {
	first := with(time.Hour, config.Rule{Match: "/a/*", MaxAge: time.Minute, MaxMessages: 5, SnapshotTTL: time.Second}, config.Rule{Match: "/b", MaxAge: time.Second})
	second := with(2*time.Minute, config.Rule{Match: "/a/1", MaxAge: time.Second, MaxMessages: 9, SnapshotTTL: time.Minute})
	for _, own := range []Policy{first, second} {
		f := Combine(own, joined(first, second))
		for name, want := range map[subject.Subject]Rule{
			"/a/1": {MaxAge: time.Minute, MaxMessages: 9, SnapshotTTL: time.Minute},
			"/a/2": {MaxAge: 2 * time.Minute},
			"/b":   {MaxAge: 2 * time.Minute},
			"/c":   {MaxAge: time.Hour},
		} {
			got := f.For(name)
			got.Match = ""
			if got != want {
				t.Errorf("%s has %+v, want %+v", name, got, want)
			}
			swept := got.MaxAge == f.MaxAge || slices.Contains(f.Ages(), got.MaxAge)
			if !swept || got.SnapshotTTL != 0 && !f.SnapshotTTLs()[got.SnapshotTTL].Match(name) {
				t.Errorf("no sweep would reach %s", name)
			}
		}
	}
}

func TestOneNodeChangesNoDefaultsForTheOthers(t *testing.T) {
	plain, light := with(time.Hour), with(time.Hour, config.Rule{Match: "/a", QoS: message.Standard, Retained: new(false)})
	for name, c := range map[string]struct {
		own   Policy
		table member.Table
		want  bool
	}{
		"the newcomer with the rule":        {light, joined(plain, light), false},
		"beside a newcomer with the rule":   {plain, joined(plain, light), false},
		"beside a newcomer without it":      {light, joined(light, plain), true},
		"the newcomer without it":           {plain, joined(light, plain), false},
		"a node that has no members at all": {light, member.Table{}, true},
	} {
		if got := Combine(c.own, c.table).For("/a"); got.Standard != c.want || got.Unretained != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestMemberOfUnknownPolicyIsWaitedForWhileItIsHeardOf(t *testing.T) {
	own := with(time.Hour, config.Rule{Match: "/a", MaxMessages: 1})
	for ago, want := range map[time.Duration]uint64{time.Minute: 0, time.Hour: 1} {
		f := Combine(own, member.Table{Records: []member.Member{{Level: member.First, Time: clock.Now().Add(-ago).UnixMilli()}}})
		if got := f.For("/a").MaxMessages; got != want || f.Known() != (want == 1) {
			t.Errorf("heard %s ago: the limit is %d, and known is %t", ago, got, f.Known())
		}
	}
}

func TestBudgetAllowsWhatAnyMemberWould(t *testing.T) {
	budgeted := func(budgets ...config.Budget) Policy {
		c := config.Default()
		c.Budgets, c.Subjects = budgets, config.Rules{{Match: "/*/*/ruled", MaxAge: 30 * time.Hour}}
		return Of(c)
	}
	own := config.Budget{Match: "/t/{tenant}/**", MaxAge: 48 * time.Hour, MaxBytes: 10, MaxSubjects: 20, PublishRate: 30}
	for name, c := range map[string]struct {
		other Policy
		want  [3]int64
	}{
		"the same":             {budgeted(own), [3]int64{10, 20, 30}},
		"other limits":         {budgeted(config.Budget{Match: own.Match, MaxBytes: 11, MaxSubjects: 19}), [3]int64{11, 20, 0}},
		"one more, elsewhere":  {budgeted(config.Budget{Match: "/u/**"}, own), [3]int64{10, 20, 30}},
		"one more, for a part": {budgeted(config.Budget{Match: "/t/acme/**"}, own), [3]int64{}},
		"none":                 {budgeted(), [3]int64{}},
	} {
		f := Combine(budgeted(own), joined(budgeted(own), c.other))
		if b := f.Budgets[0]; [3]int64{b.MaxBytes, b.MaxSubjects, b.PublishRate} != c.want {
			t.Errorf("%s: %+v", name, b)
		}
		f = Combine(c.other, joined(budgeted(own), c.other))
		ages := []time.Duration{f.For("/o/a/ruled").MaxAge, f.For("/t/a/ruled").MaxAge, f.For("/t/a/b").MaxAge}
		if want := []time.Duration{24 * time.Hour, 30 * time.Hour, 48 * time.Hour}; !slices.Equal(ages, want) || !slices.Equal(append(f.Ages(), f.LongestAge), want) {
			t.Errorf("%s: the ages are %v, and the sweeps have %v and %v", name, ages, f.Ages(), f.LongestAge)
		}
		if f.KeepsMoreThan(Combine(c.other, joined(c.other))) != (name != "the same") {
			t.Errorf("%s: it is wrong about whether a removal would lose data", name)
		}
	}
}
