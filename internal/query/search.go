package query

import (
	"unicode"
	"unicode/utf8"
)

// A search finds a text in strings, whatever the case of either. It is Knuth, Morris and Pratt's, so it reads each character once.
type search struct {
	text     []rune  // folded
	fallback []int32 // for each prefix of text, the length of the longest shorter one that also ends it
}

func newSearch(text string) *search {
	s := &search{text: []rune(text)}
	s.fallback = make([]int32, len(s.text))
	for i, r := range s.text {
		s.text[i] = fold(r)
		if i > 0 {
			s.fallback[i] = int32(s.advance(int(s.fallback[i-1]), s.text[i]))
		}
	}
	return s
}

// advance returns how much of the text is matched after one more character.
func (s *search) advance(matched int, r rune) int {
	for s.text[matched] != r {
		if matched == 0 {
			return 0
		}
		matched = int(s.fallback[matched-1])
	}
	return matched + 1
}

// foundIn searches a string as its key holds it.
func (s *search) foundIn(escaped []byte) bool {
	matched := 0
	for i := 0; i < len(escaped) && matched < len(s.text); {
		r, size := rune(escaped[i]), 1
		switch {
		case r >= utf8.RuneSelf:
			r, size = utf8.DecodeRune(escaped[i:])
		case r == rune(escape):
			r, size = rune(escaped[i+1]-1), 2
		}
		matched = s.advance(matched, fold(r))
		i += size
	}
	return matched == len(s.text)
}

// fold returns the least of the characters that Unicode's simple case folding makes equal to r.
func fold(r rune) rune {
	if r >= utf8.RuneSelf {
		return foldWide(r)
	}
	if 'a' <= r && r <= 'z' {
		r -= 'a' - 'A'
	}
	return r
}

func foldWide(r rune) rune {
	for {
		next := unicode.SimpleFold(r) // goes up, and then round to the least
		if next <= r {
			return next
		}
		r = next
	}
}
