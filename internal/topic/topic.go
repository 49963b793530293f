// Package topic maps MQTT's topic names to subjects, one to one, and its filters to patterns.
//
// What only one side can hold is percent-encoded on the other. Text that already reads as such an
// escape gets a 25 after its %, so the topics * and %2A are the subjects /%2A and /%252A. Any other % stays.
package topic

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// ownNames are the first segments of the server's subjects, which keep their $.
var ownNames = []string{"$inbox", "$presence", "$watchers", "$bridges", "$retained"}

// A place is where a level stands in its name.
type place uint8

const (
	later place = iota
	first
	alone // it cannot be empty, so a lone % there is no escape
)

func placeOf(isFirst, more bool) place {
	switch {
	case !isFirst:
		return later
	case more:
		return first
	default:
		return alone
	}
}

// Subject returns the subject of a topic name.
func Subject(name string) (subject.Subject, error) {
	switch {
	case name == "":
		return "", fault.Errorf(fault.BadSubject, "the topic is empty; give a name such as sensors/1")
	case strings.ContainsAny(name, "+#"):
		return "", fault.Errorf(fault.BadSubject, "the topic %.80q contains + or #, which only a filter may; name one topic", name)
	case !Portable(name):
		return "", fault.Errorf(fault.BadSubject, "the topic %.80q has a control character, or something else that is not text; rename it", name)
	}
	path, err := pathOf(name)
	return subject.Subject(path), err
}

// Portable reports whether text is free of what the standard forbids in a string, and of what it lets a receiver hang up for.
func Portable(text string) bool {
	unfit := func(r rune) bool { return unicode.IsControl(r) || isNoncharacter(r) }
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unfit)
}

// pathOf escapes the levels of a name, in which + becomes the wildcard, and holds the result to the limits of a subject.
func pathOf(name string) (string, error) {
	var scratch [128]byte
	path := scratch[:0]
	for rest, more, depth := name, true, 1; more; depth++ {
		var level string
		level, rest, more = strings.Cut(rest, "/")
		if depth > subject.MaxSegments {
			return "", fault.Errorf(fault.TooLarge, "the topic %.80q has more than %d levels; use fewer", name, subject.MaxSegments)
		}
		level = level[:min(len(level), 3*subject.MaxBytes)] // escapes shrink to no less than a third
		path = appendSegment(append(path, '/'), level, placeOf(depth == 1, more))
		if len(path) > subject.MaxBytes {
			return "", fault.Errorf(fault.TooLarge, "the topic %.80q is more than %d bytes long as a subject; use a shorter one", name, subject.MaxBytes)
		}
	}
	return string(path), nil
}

// appendSegment appends the segment that stands for a level.
func appendSegment(dst []byte, level string, at place) []byte {
	switch {
	case level == "+":
		return append(dst, '*')
	case level == "":
		return append(dst, '%')
	case level == "." || level == "..":
		return append(dst, "%2E%2E"[:3*len(level)]...)
	case level[0] == '$' && at != later && !slices.Contains(ownNames, level):
		dst, level = append(dst, "%24"...), level[1:]
	case level[0] == '%':
		if _, size := wholeEscape(level, at); size > 0 {
			dst, level = append(dst, "%25"...), level[1:]
		}
	}
	for i := 0; i < len(level); {
		size := 1
		switch c := level[i]; c {
		case '*':
			dst = append(dst, "%2A"...)
		case '%':
			dst, size = appendPercent(dst, level[i:], levelEscape, segmentEscape)
		default:
			dst = append(dst, c)
		}
		i += size
	}
	return dst
}

// Append appends the topic name of s.
func Append(dst []byte, s subject.Subject) []byte {
	name := string(s[1:])
	if !strings.ContainsFunc(name, func(r rune) bool { return r == '%' || escapedInLevel(r) }) {
		return append(dst, name...)
	}
	for isFirst := true; ; isFirst = false {
		segment, rest, more := strings.Cut(name, "/")
		dst = appendLevel(dst, segment, placeOf(isFirst, more))
		if !more {
			return dst
		}
		dst, name = append(dst, '/'), rest
	}
}

// appendLevel undoes appendSegment.
func appendLevel(dst []byte, segment string, at place) []byte {
	if text, size := wholeEscape(segment, at); size > 0 {
		if repeats(segment) > 0 {
			text, size = "%", len("%25")
		}
		dst, segment = append(dst, text...), segment[size:]
	}
	for i := 0; i < len(segment); {
		r, size := utf8.DecodeRuneInString(segment[i:])
		switch {
		case escapedInLevel(r):
			for _, b := range []byte(segment[i : i+size]) {
				dst = append(dst, '%', hexDigits[b>>4], hexDigits[b&15])
			}
		case r == '%':
			dst, size = appendPercent(dst, segment[i:], segmentEscape, levelEscape)
		default:
			dst = append(dst, segment[i:i+size]...)
		}
		i += size
	}
	return dst
}
