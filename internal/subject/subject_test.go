package subject_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/subject"
)

// cases is testdata/cases.json, which is JSON so that clients can be held to it too.
type cases struct {
	Names, Wildcards []parseCase
	Matches          []struct {
		Pattern subject.Pattern
		Subject subject.Subject
		Match   bool
	}
}

type parseCase struct{ Text, Normalised, Reason string }

func readCases(t *testing.T) (all cases) {
	t.Helper()
	text, err := os.ReadFile("testdata/cases.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &all); err != nil {
		t.Fatal(err)
	}
	if len(all.Names) == 0 || len(all.Wildcards) == 0 || len(all.Matches) == 0 {
		t.Fatal("a table of cases is empty")
	}
	return all
}

func checkParse[Name ~string](t *testing.T, parse func(string) (Name, error), c parseCase) {
	t.Helper()
	got, err := parse(c.Text)
	if string(got) != c.Normalised || (err == nil) != (c.Reason == "") || err != nil && !strings.Contains(err.Error(), c.Reason) {
		t.Errorf("%q as a %T = %q, %v; want %q, reason %q", c.Text, got, got, err, c.Normalised, c.Reason)
	}
}

func TestNamesAreNormalisedOrRefusedWithTheReason(t *testing.T) {
	all := readCases(t)
	notInJSON := parseCase{Text: "/caf\xe9", Reason: "UTF-8"}
	for _, c := range append(all.Names, notInJSON) {
		checkParse(t, subject.Parse, c)
		checkParse(t, subject.ParsePattern, c)
	}
	for _, c := range all.Wildcards {
		checkParse(t, subject.Parse, parseCase{Text: c.Text, Reason: "only a pattern may"})
		checkParse(t, subject.ParsePattern, c)
	}
}

func TestPatternsMatchAsListed(t *testing.T) {
	for _, c := range readCases(t).Matches {
		if got := c.Pattern.Match(c.Subject); got != c.Match {
			t.Errorf("%q matches %q = %v", c.Pattern, c.Subject, got)
		}
	}
}

func TestRefusedNameIsQuotedAndCutShort(t *testing.T) {
	_, err := subject.Parse(strings.Repeat("\x1b[2J", 10000))
	if err == nil || len(err.Error()) > 300 || strings.Contains(err.Error(), "\x1b") {
		t.Errorf("error = %.400q", err)
	}
}

func TestStarCoversDoubleStarOnlyAtTheGreatestDepth(t *testing.T) {
	for depth, want := range map[int]bool{subject.MaxSegments - 1: false, subject.MaxSegments: true} {
		prefix := subject.Pattern(strings.Repeat("/a", depth-1))
		if got := (prefix + "/*").Covers(prefix + "/**"); got != want {
			t.Errorf("at depth %d, * covers ** = %v", depth, got)
		}
	}
}
