package subject

import (
	"strings"
	"testing"
)

func TestShapeGivesItsPatternBack(t *testing.T) {
	deepest := strings.Repeat("/a", MaxSegments-1)
	for _, c := range [][3]string{
		{"/u/mallory/**", "/u/mallory/a/b", "/u/mallory/**"},
		{"/room/*/mallory", "/room/7/mallory", "/room/*/mallory"},
		{"/*/mallory/**", "/a/mallory/b", "/*/mallory/**"},
		{"/chat", "/chat", "/chat"},
		{"/*", "/chat", "/*"},
		{"/a/*/**", "/a/b/c", "/a/**"},
		{"/**", "/a/b", "/**"},
		{"/**", "/$inbox/b", "/$inbox/**"},
		{deepest + "/b", deepest + "/b", deepest + "/*"},
	} {
		if got := Pattern(c[0]).Shape().Around(Subject(c[1])); got != Pattern(c[2]) {
			t.Errorf("%s around %s is %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
