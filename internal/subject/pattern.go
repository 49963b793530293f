package subject

import (
	"errors"
	"fmt"
	"strings"
)

const (
	anyOne  = "*"
	anyRest = "**"
)

// A Pattern is a valid name that may have wildcards: a segment * matches one
// segment, and a last segment ** matches one or more. No wildcard matches a
// first segment that starts with $.
type Pattern string

// ParsePattern validates text as a pattern, adding the leading slash if it is missing.
func ParsePattern(text string) (Pattern, error) {
	name, err := parseName(text, func(segment string, last bool) error {
		switch {
		case segment == anyRest && !last:
			return errors.New("** may only be the last segment; use * for one segment")
		case segment != anyOne && segment != anyRest && strings.Contains(segment, "*"):
			return errors.New("a wildcard must be a whole segment, as in /stocks/* or /stocks/**")
		}
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("pattern %s is invalid: %w", quote(text), err)
	}
	return Pattern(name), nil
}

// UnmarshalText parses text as [ParsePattern] does.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePattern(string(text))
	return err
}

// Match reports whether p selects s.
func (p Pattern) Match(s Subject) bool {
	return p.Covers(Pattern(s))
}

// Exact reports whether p has no wildcard, so that it is a subject.
func (p Pattern) Exact() bool {
	return !strings.Contains(string(p), "*")
}

// Covers reports whether p matches every subject that q can match.
func (p Pattern) Covers(q Pattern) bool {
	if p == q {
		return true
	}
	// Up to its first wildcard, p must be the start of q.
	if star := strings.IndexByte(string(p), '*'); star < 0 || !strings.HasPrefix(string(q), string(p[:star])) || star == 1 && q[1] == '$' {
		return false
	}
	outer, inner := string(p), string(q)
	for depth := 1; outer != "" && inner != ""; depth++ {
		var wide, narrow string
		wide, outer = cut(outer)
		narrow, inner = cut(inner)
		switch {
		case wide == anyRest:
			return true
		case narrow == anyRest && depth < MaxSegments:
			return false
		case wide != anyOne && wide != narrow:
			return false
		}
	}
	return outer == "" && inner == ""
}

// Overlaps reports whether some subject could match both p and q.
func (p Pattern) Overlaps(q Pattern) bool {
	if p[1] == '$' && q[1] == '*' || p[1] == '*' && q[1] == '$' {
		return false
	}
	left, right := string(p), string(q)
	for left != "" && right != "" {
		var a, b string
		a, left = cut(left)
		b, right = cut(right)
		switch {
		case a == anyRest || b == anyRest:
			return true
		case a != b && a != anyOne && b != anyOne:
			return false
		}
	}
	return left == "" && right == ""
}

// span returns the smallest simple range of names that holds all matches of p.
func (p Pattern) span() span {
	star := strings.IndexByte(string(p), '*')
	if star < 0 {
		return span{from: Subject(p), below: Subject(p + "\x00")}
	}
	// The prefix ends in a slash, and '0' is the byte after '/'.
	return span{from: Subject(p[:star]), below: Subject(p[:star-1] + "0")}
}
