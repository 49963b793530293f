package subject

import (
	"strings"
	"testing"
)

func TestEveryPatternHasASubjectForItsWatchers(t *testing.T) {
	long := "/" + strings.Repeat("x", MaxBytes-len("/$watchers/a/"))
	for p, want := range map[string]string{
		"/rooms/1":                       "/rooms/1",
		"/*/1/**":                        "/$any/1/$all",
		"/any/$any/$$all/$anything/$":    "/any/$$any/$$$all/$anything/$",
		strings.Repeat("/a", 31):         strings.Repeat("/a", 31),
		strings.Repeat("/a", 32):         strings.Repeat("/a", 30) + "/$all",
		"/a" + long:                      "/a" + long,
		"/a" + long + "x":                "/a/$all",
		"/a" + long[:len(long)-3] + "/*": "/a/$all",
		"/" + strings.Repeat("x", 511):   "/$all",
	} {
		got := Pattern(p).Watchers()
		if _, err := Parse(string(got)); err != nil || string(got) != "/$watchers"+want {
			t.Errorf("%s gives %s (%v), want it to end in %s", p, got, err, want)
		}
	}
}
