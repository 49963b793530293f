package mqtt

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFilterMatchesAsTheStandardSays(t *testing.T) {
	for _, c := range []struct {
		filter, topic string
		want          bool
	}{
		{"a/#", "a", true},
		{"a/#", "a/b/c", true},
		{"a/+", "a", false},
		{"a/+", "a/", true},
		{"a/+", "a/b/c", false},
		{"+/+", "/a", true},
		{"#", "$SYS/a", false},
		{"+/a", "$SYS/a", false},
		{"$SYS/#", "$SYS/a", true},
		{"$share/group/a/+", "a/b", true},
	} {
		f, err := parseFilter(c.filter)
		if got := f.overlaps(filter{levels: strings.Split(c.topic, "/")}); err != nil || got != c.want {
			t.Errorf("%s on %s: %v, %v", c.filter, c.topic, got, err)
		}
	}
	for _, text := range []string{"a/#/b", "a+", "a/b#", "a\x00", "\xff"} {
		if _, err := parseFilter(text); err == nil {
			t.Errorf("%q passed for a filter", text)
		}
	}
}

func TestEachWantedTopicMatchesOneSubscription(t *testing.T) {
	levels := func(from ...string) *rapid.Generator[[]string] { return rapid.SliceOfN(rapid.SampledFrom(from), 1, 3) }
	filters := rapid.Map(levels("a", "$b", "", "+", "#"), func(levels []string) filter {
		if i := slices.Index(levels, "#"); i >= 0 {
			levels = levels[:i+1]
		}
		return filter{levels: levels}
	}).Filter(func(f filter) bool { return f.String() != "" })
	rapid.Check(t, func(t *rapid.T) {
		wanted, topic := rapid.SliceOfN(filters, 1, 5).Draw(t, "filters"), filter{levels: levels("a", "$b", "").Draw(t, "topic")}
		matches := 0
		for _, name := range subscriptions(wanted) {
			f, err := parseFilter(name)
			if err != nil {
				t.Fatal(err)
			}
			if f.overlaps(topic) {
				matches++
			}
		}
		if matches > 1 || matches == 0 && slices.ContainsFunc(wanted, topic.overlaps) {
			t.Fatalf("%s matches %d of %q", topic, matches, subscriptions(wanted))
		}
	})
}
