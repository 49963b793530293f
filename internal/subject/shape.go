package subject

import (
	"iter"
	"strings"
)

// A Shape is a pattern without its words: which of its segments are no wildcards, and whether it ends in **.
// With any subject that the pattern selects, it gives the pattern back. The zero Shape is that of /**.
// Shapes are stored.
type Shape uint32

// The lowest bit says that there is no **. Bit n says that segment n is a word; the last possible segment has none.
const fixedDepth Shape = 1

// Shape returns that of p.
func (p Pattern) Shape() Shape {
	shape := fixedDepth
	for rest, depth := string(p), 1; rest != ""; depth++ {
		var segment string
		switch segment, rest = cut(rest); segment {
		case anyRest:
			shape &^= fixedDepth
		case anyOne:
		default:
			shape |= 1 << depth
		}
	}
	return shape
}

// Around returns the pattern of this shape that selects s. Wildcards just before a ** become part of it.
func (shape Shape) Around(s Subject) Pattern {
	if s.Reserved() {
		shape |= 1 << 1
	}
	var p strings.Builder
	for rest, depth := string(s), 1; rest != ""; depth++ {
		if shape&fixedDepth == 0 && shape>>depth == 0 {
			return Pattern(p.String() + "/" + anyRest)
		}
		var segment string
		if segment, rest = cut(rest); shape&(1<<depth) == 0 {
			segment = anyOne
		}
		p.WriteString("/" + segment)
	}
	return Pattern(p.String())
}

// To route a message, an [Index] follows one path for each way of placing * that its patterns have. Short
// patterns can have only so many of those; long ones could have millions. Nodes must agree on these.
const (
	ShortSegments = 8
	MaxLongShapes = 16 // of one payer's patterns in one index
)

// LongShapes yields the shapes of the long patterns that have a *.
func (set Set) LongShapes() iter.Seq[Shape] {
	return func(yield func(Shape) bool) {
		for _, p := range set {
			text := strings.TrimSuffix(string(p), "/**")
			if strings.Count(text, "/") > ShortSegments && strings.Contains(text, "*") && !yield(p.Shape()) {
				return
			}
		}
	}
}
