package subject

import (
	"slices"
	"strings"
)

// An Index files values under patterns and finds those that select a subject, at a
// cost that does not grow with the patterns that do not. The zero value is empty.
// It is not safe for concurrent use.
type Index[V comparable] struct {
	children map[string]*Index[V] // by segment, * included
	values   []V                  // of the patterns that end here
	below    []V                  // of those that go on with **
	wild     bool                 // a child is *
}

// IndexSize estimates the memory that s takes in an [Index]. The first few segments of a pattern are mostly shared with others.
func (s Set) IndexSize() (bytes int) {
	const perPattern, perSegment, sharedSegments = 128, 320, 4
	for _, p := range s {
		bytes += perPattern + len(p) + perSegment*max(strings.Count(string(p), "/")-sharedSegments, 0)
	}
	return bytes
}

// Add files v under p.
func (x *Index[V]) Add(p Pattern, v V) {
	for rest := string(p); rest != ""; {
		var segment string
		segment, rest = cut(rest)
		if segment == anyRest {
			x.below = append(x.below, v)
			return
		}
		if x.children == nil {
			x.children = make(map[string]*Index[V])
		}
		if x.children[segment] == nil {
			x.children[segment] = new(Index[V])
		}
		x.wild = x.wild || segment == anyOne
		x = x.children[segment]
	}
	x.values = append(x.values, v)
}

// Remove undoes Add, and frees the nodes that nothing else needs.
func (x *Index[V]) Remove(p Pattern, v V) {
	same := func(have V) bool { return have == v }
	if p == "" {
		x.values = slices.DeleteFunc(x.values, same)
		return
	}
	segment, rest := cut(string(p))
	if segment == anyRest {
		x.below = slices.DeleteFunc(x.below, same)
	} else if child := x.children[segment]; child != nil {
		child.Remove(Pattern(rest), v)
		if child.Empty() {
			delete(x.children, segment)
			x.wild = x.wild && segment != anyOne
		}
	}
}

// Under returns the values that are filed under exactly p. The caller must not change the list.
func (x *Index[V]) Under(p Pattern) []V {
	if x == nil {
		return nil
	}
	if p == "" {
		return x.values
	}
	segment, rest := cut(string(p))
	if segment == anyRest {
		return x.below
	}
	return x.children[segment].Under(Pattern(rest))
}

// Empty reports whether nothing is filed.
func (x *Index[V]) Empty() bool {
	return len(x.values) == 0 && len(x.below) == 0 && len(x.children) == 0
}

// Match appends to found the values whose pattern selects s, once for each such pattern.
func (x *Index[V]) Match(found []V, s Subject) []V {
	return x.match(found, string(s), !s.Reserved())
}

func (x *Index[V]) match(found []V, name string, wildcards bool) []V {
	if x == nil {
		return found
	}
	if name == "" {
		return append(found, x.values...)
	}
	segment, rest := cut(name)
	if wildcards {
		found = append(found, x.below...)
		if x.wild {
			found = x.children[anyOne].match(found, rest, true)
		}
	}
	return x.children[segment].match(found, rest, true)
}

// Hide has Match pass over the values that select s and are unwanted, until each function that it appends
// to undo has been called, the last first. Nothing may be added or removed until then.
func (x *Index[V]) Hide(undo []func(), s Subject, unwanted func(V) bool) []func() {
	if x == nil {
		return undo
	}
	if s == "" {
		return hide(undo, &x.values, unwanted)
	}
	segment, rest := cut(string(s))
	undo = hide(undo, &x.below, unwanted)
	undo = x.children[anyOne].Hide(undo, Subject(rest), unwanted)
	return x.children[segment].Hide(undo, Subject(rest), unwanted)
}

func hide[V any](undo []func(), values *[]V, unwanted func(V) bool) []func() {
	all := *values
	if !slices.ContainsFunc(all, unwanted) {
		return undo
	}
	*values = slices.DeleteFunc(slices.Clone(all), unwanted)
	return append(undo, func() { *values = all })
}

// AnyOverlapping reports whether wanted accepts a value whose pattern could select the same subject as p.
// It may also ask about patterns that differ from p only in that one of the two is the server's.
func (x *Index[V]) AnyOverlapping(p Pattern, wanted func(V) bool) bool {
	if x == nil {
		return false
	}
	if p == "" {
		return slices.ContainsFunc(x.values, wanted)
	}
	if slices.ContainsFunc(x.below, wanted) {
		return true
	}
	segment, rest := cut(string(p))
	if segment != anyOne && segment != anyRest {
		return x.children[segment].AnyOverlapping(Pattern(rest), wanted) || x.children[anyOne].AnyOverlapping(Pattern(rest), wanted)
	}
	for _, child := range x.children {
		if child.AnyOverlapping(Pattern(rest), wanted) || segment == anyRest && child.AnyOverlapping(p, wanted) {
			return true
		}
	}
	return false
}
