package subject

import (
	"bytes"
	"slices"
	"strings"
)

// A Matcher tests many names against one set, at a cost that grows with the ways in which
// its patterns place wildcards, and not with their number. One goroutine at a time may use it.
type Matcher struct {
	patterns map[Pattern]struct{} // nil if there is just one
	only     Pattern
	masks    []mask
	masked   []byte // scratch space
}

// A mask is where a pattern has wildcards. That of a subject is the zero mask.
type mask struct {
	one  uint64 // bit n says that segment n, from zero, is *
	rest uint64 // likewise for **
}

// NewMatcher returns the matcher of a set.
func NewMatcher(set Set) *Matcher {
	m := new(Matcher)
	if len(set) == 1 {
		m.only = set[0]
	} else {
		m.patterns = make(map[Pattern]struct{}, len(set))
	}
	for _, p := range set {
		if m.patterns != nil {
			m.patterns[p] = struct{}{}
		}
		if k := maskOf(p); !slices.Contains(m.masks, k) {
			m.masks = append(m.masks, k)
		}
	}
	return m
}

func maskOf(p Pattern) (k mask) {
	for rest, bit := string(p), uint64(1); strings.Contains(rest, anyOne); bit <<= 1 {
		var segment string
		switch segment, rest = cut(rest); segment {
		case anyOne:
			k.one |= bit
		case anyRest:
			k.rest = bit
		}
	}
	return k
}

// Cost returns how many comparisons one Match makes at most.
func (m *Matcher) Cost() int {
	return max(1, len(m.masks))
}

// Match is [Set.Match] for the bytes of a subject.
func (m *Matcher) Match(name []byte) bool {
	for _, k := range m.masks {
		if k == (mask{}) {
			if m.has(name) {
				return true
			}
		} else if m.apply(k, name) && m.has(m.masked) {
			return true
		}
	}
	return false
}

func (m *Matcher) has(pattern []byte) bool {
	if m.patterns == nil {
		return Pattern(pattern) == m.only
	}
	_, ok := m.patterns[Pattern(pattern)]
	return ok
}

// apply puts into masked the one pattern with those wildcards that selects name, if there is any.
func (m *Matcher) apply(k mask, name []byte) bool {
	if (k.one|k.rest)&1 != 0 && bytes.HasPrefix(name, []byte("/$")) {
		return false
	}
	masked, bit, wild := m.masked[:0], uint64(1), false
	for _, c := range name {
		switch {
		case c != '/':
			if !wild {
				masked = append(masked, c)
			}
			continue
		case k.rest == bit:
			masked = append(masked, "/"+anyRest...)
			m.masked = masked
			return true
		}
		masked, wild = append(masked, c), k.one&bit != 0
		if wild {
			masked = append(masked, anyOne...)
		}
		bit <<= 1
	}
	m.masked = masked
	return true
}
