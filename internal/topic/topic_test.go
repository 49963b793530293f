package topic

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

func TestTopicsAndTheirSubjects(t *testing.T) {
	for name, want := range map[string]subject.Subject{
		"a/b": "/a/b", "/a": "/%/a", "a/": "/a/%", "a//b": "/a/%/b", "/": "/%/%", "a b/é": "/a b/é",
		"50%": "/50%", "a%20b": "/a%20b", "%": "/%", "a/%": "/a/%25", "a/%25": "/a/%2525", "%2a": "/%2a",
		"a*": "/a%2A", "a%2A": "/a%252A", "./..": "/%2E/%2E%2E", "...": "/...", "%2E": "/%252E", "a%0A": "/a%0A",
		"c%2B%2B/%23": "/c++/#", "%252B": "/%2B", "%EF%BF%BF%F0%9F%BF%BE": "/\uffff\U0001fffe", "%EF%BF%BD": "/%EF%BF%BD",
		"$SYS/a": "/%24SYS/a", "%24SYS": "/%2524SYS", "a/$b": "/a/$b", "$inbox/ann": "/$inbox/ann", "%24inbox": "/%24inbox",
	} {
		if got, err := Subject(name); got != want || err != nil {
			t.Errorf("the topic %q is the subject %q (%v); want %q", name, got, err, want)
		}
		checkName(t, name)
	}
}

func TestWhatIsNoTopic(t *testing.T) {
	for name, want := range map[string]fault.Code{
		"": fault.BadSubject, "a/+": fault.BadSubject, "a#": fault.BadSubject, "a\x00": fault.BadSubject, "\xff": fault.BadSubject,
		"a\n": fault.BadSubject, "\u0085": fault.BadSubject, "\uffff": fault.BadSubject,
		strings.Repeat("a", 512): fault.TooLarge, strings.Repeat("*", 171): fault.TooLarge, strings.Repeat("/", 32): fault.TooLarge,
		strings.Repeat("%2B", 600): fault.TooLarge,
	} {
		if _, err := Subject(name); err == nil || fault.Public(err).Code != want {
			t.Errorf("%.20q: got %v; want %s", name, err, want)
		}
	}
}

func TestFiltersAndTheirPatterns(t *testing.T) {
	long, deep := strings.Repeat("a", 509), strings.Repeat("a/", 31)+"a"
	for text, want := range map[string]string{
		"#": "/**", "a/#": "/a /a/**", "/#": "/%/**", "+/#": "/* /*/**", "/+": "/%/*", "a/*": "/a/%2A", "%/#": "/% /%25/**",
		"$foo/#": "/%24foo /%24foo/**", "$share/g/a/+": "/a/*", "$share": "/%24share",
		long + "/#": "/" + long + " /" + long + "/*", long + "a/#": "/" + long + "a", deep + "/#": "/" + deep,
	} {
		f, err := ParseFilter(text)
		if got := strings.TrimSpace(strings.ReplaceAll(f.Patterns.Key(), "\x00", " ")); got != want || err != nil {
			t.Errorf("%q has the patterns %q (%v); want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"", "a#", "#/a", "a/+b", "\x00", "a\tb", "$share/", "$share/g", "$share/g/", "$share//a", "$share/+/a"} {
		if _, err := ParseFilter(text); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: got %v; want it malformed", text, err)
		}
	}
	if _, err := ParseFilter(deep + "/+"); err == nil || errors.Is(err, ErrMalformed) {
		t.Errorf("a filter of 33 levels: got %v; want a limit", err)
	}
}

func TestANarrowedWildcardStillLeavesOutDollars(t *testing.T) {
	f, _ := ParseFilter("$share/g/#")
	f.Patterns = subject.Set{"/%24foo/**", "/$inbox/**", "/a"}
	if f.Match("/%24foo/x") || f.Match("/$inbox/x") || f.Match("/b") || !f.Match("/a") {
		t.Error("it must match /a alone")
	}
}

func TestAppendDoesNotAllocate(t *testing.T) {
	dst := make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() { Append(Append(dst, "/a/b"), "/%24a/%/c+%2A") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestRandomNamesAndFilters(t *testing.T) {
	pieces := strings.Fields("/ / / / % % %25 25 24 %24 2A 2B 23 2E %2E EF %EF EF%BF %BF %BF%BF %F0%9F 00 . * + # $ inbox $inbox a é \x01 \uffff")
	levels := []string{"", "a", "b", "%", "$a", "%24a", "$inbox", "%24inbox", "*", ".", "+", "+", "#"}
	random := rand.New(rand.NewPCG(1, 2))
	join := func(from []string, most int, separator string) string {
		parts := make([]string, 1+random.IntN(most))
		for i := range parts {
			parts[i] = from[random.IntN(len(from))]
		}
		return strings.Join(parts, separator)
	}
	for range 30_000 {
		checkName(t, join(pieces, 6, ""))
		checkFilter(t, join(levels, 3, "/"), join(levels[:10], 3, "/"))
	}
}

func FuzzNamesAndFilters(f *testing.F) {
	f.Add("+/%2A/#", "a/%2A/")
	f.Add("$share/g/#", "$a/%252B/%EF%B7%90")
	f.Fuzz(func(t *testing.T, filter, name string) {
		checkName(t, name)
		checkFilter(t, filter, name)
	})
}

// checkName takes text as a topic and as a subject, and brings each to the other side and back.
func checkName(t *testing.T, text string) {
	t.Helper()
	if s, err := Subject(text); err == nil {
		if _, err := subject.Parse(string(s)); err != nil || string(Append(nil, s)) != text {
			t.Fatalf("the topic %q is the subject %q (%v), which is the topic %q", text, s, err, Append(nil, s))
		}
	}
	s, err := subject.Parse(text)
	if err != nil || s.Reserved() && !slices.Contains(ownNames, strings.Split(string(s), "/")[1]) {
		return
	}
	if back, err := Subject(string(Append(nil, s))); back != s {
		t.Fatalf("the subject %q is the topic %q, which is the subject %q (%v)", s, Append(nil, s), back, err)
	}
}

func checkFilter(t *testing.T, text, name string) {
	t.Helper()
	f, err := ParseFilter(text)
	s, nameErr := Subject(name)
	if err != nil || nameErr != nil {
		return
	}
	for _, p := range f.Patterns {
		if _, err := subject.ParsePattern(string(p)); err != nil {
			t.Fatalf("the filter %q: %v", text, err)
		}
	}
	filter := strings.Split(text, "/")
	if f.Group != "" {
		filter = filter[2:]
	}
	hidden := name[0] == '$' && (filter[0] == "+" || filter[0] == "#")
	if want := !hidden && matches(filter, strings.Split(name, "/")); f.Match(s) != want {
		t.Fatalf("the filter %q (%q) and the topic %q (%q): want %t", text, f.Patterns, name, s, want)
	}
}

// matches is the standard's rule, level by level.
func matches(filter, name []string) bool {
	switch {
	case len(filter) > 0 && filter[0] == "#":
		return true
	case len(filter) == 0 || len(name) == 0:
		return len(filter) == len(name)
	}
	return (filter[0] == "+" || filter[0] == name[0]) && matches(filter[1:], name[1:])
}
