package topic

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789ABCDEF"

// An escape reads the code that follows a % and its 25s. It returns the character and the length of the code, or zeros.
type escape func(code string) (r rune, size int)

// segmentEscape reads what a topic can hold and a subject cannot.
func segmentEscape(code string) (r rune, size int) {
	if hexByte(code) != '*' {
		return 0, 0
	}
	return '*', len("2A")
}

// levelEscape reads what a subject can hold and a topic cannot.
func levelEscape(code string) (r rune, size int) {
	var char [utf8.UTFMax]byte
	for i := range char {
		char[i], size = byte(hexByte(code[min(3*i, len(code)):])), 3*i+len("2B")
		if utf8.FullRune(char[:i+1]) || !strings.HasPrefix(code[size:], "%") {
			break
		}
	}
	r, _ = utf8.DecodeRune(char[:])
	if !escapedInLevel(r) {
		return 0, 0
	}
	return r, size
}

func escapedInLevel(r rune) bool {
	return r == '+' || r == '#' || isNoncharacter(r)
}

func isNoncharacter(r rune) bool {
	return r >= 0xFDD0 && unicode.Is(unicode.Noncharacter_Code_Point, r)
}

// hexByte returns the value of two leading upper-case digits, or zero.
func hexByte(code string) rune {
	if len(code) < 2 {
		return 0
	}
	high, low := strings.IndexByte(hexDigits, code[0]), strings.IndexByte(hexDigits, code[1])
	if high < 0 || low < 0 {
		return 0
	}
	return rune(high<<4 | low)
}

// repeats returns the bytes that the 25s take after the leading % of text.
func repeats(text string) (size int) {
	for strings.HasPrefix(text[1+size:], "25") {
		size += len("25")
	}
	return size
}

// appendPercent translates the % that text starts with, and returns how much of text that took.
// undone reads the escapes of the side that text is from, and made those of the other.
func appendPercent(dst []byte, text string, undone, made escape) (_ []byte, taken int) {
	n := repeats(text)
	code := text[1+n:]
	switch r, size := undone(code); {
	case size > 0 && n == 0:
		return utf8.AppendRune(dst, r), 1 + size
	case size > 0:
		return append(dst, '%'), len("%25")
	}
	if _, size := made(code); size > 0 {
		return append(dst, "%25"...), 1
	}
	return append(dst, '%'), 1
}

// wholeEscape reads the escapes that count only at the start of a segment: for an empty level, for . and .., and for a leading $.
// It returns what the escape stands for if it has no 25s, and its length then, which is zero if there is no such escape.
func wholeEscape(segment string, at place) (text string, size int) {
	if segment[0] != '%' {
		return "", 0
	}
	switch code := segment[1+repeats(segment):]; {
	case code == "" && at != alone:
		return "", len("%")
	case code == "2E":
		return ".", len("%2E")
	case code == "2E%2E":
		return "..", len("%2E%2E")
	case at != later && strings.HasPrefix(code, "24") && !slices.ContainsFunc(ownNames, func(own string) bool { return own[1:] == code[2:] }):
		return "$", len("%24")
	}
	return "", 0
}
