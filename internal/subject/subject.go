// Package subject defines the names that messages are published under and the
// patterns that select them.
package subject

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bounds of subjects and patterns alike.
const (
	MaxBytes    = 512
	MaxSegments = 32
)

// A Subject is a valid name such as /stocks/NYSE/IBM. Subjects compare byte for byte.
type Subject string

// Parse validates text as a subject, adding the leading slash if it is missing.
func Parse(text string) (Subject, error) {
	name, err := parseName(text, func(segment string, _ bool) error {
		if strings.Contains(segment, "*") {
			return errors.New("it contains *, which only a pattern may; name one subject")
		}
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("subject %s is invalid: %w", quote(text), err)
	}
	return Subject(name), nil
}

// Reserved reports whether s belongs to the server: its first segment starts with $.
func (s Subject) Reserved() bool {
	return strings.HasPrefix(string(s), "/$")
}

// parseName applies the rules that subjects and patterns share, and check to each segment.
func parseName(name string, check func(segment string, last bool) error) (string, error) {
	if !strings.HasPrefix(name, "/") {
		name = "/" + name
	}
	switch {
	case name == "/":
		return "", errors.New("it is empty; give a name such as /stocks/IBM")
	case len(name) > MaxBytes:
		return "", fmt.Errorf("it is %d bytes long; the limit is %d", len(name), MaxBytes)
	case !utf8.ValidString(name):
		return "", errors.New("it is not valid UTF-8; encode it as UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return "", errors.New("it contains a control character; remove it")
	case strings.HasSuffix(name, "/"):
		return "", errors.New("it has a trailing slash; remove it")
	case strings.Count(name, "/") > MaxSegments:
		return "", fmt.Errorf("it has %d segments; the limit is %d", strings.Count(name, "/"), MaxSegments)
	}
	for rest := name; rest != ""; {
		var segment string
		segment, rest = cut(rest)
		switch segment {
		case "":
			return "", errors.New("it has an empty segment; remove the doubled slash")
		case ".", "..":
			return "", fmt.Errorf("it has the segment %q, which URLs cannot carry; rename it", segment)
		}
		if err := check(segment, rest == ""); err != nil {
			return "", err
		}
	}
	return name, nil
}

// cut splits /a/b/c into a and /b/c.
func cut(name string) (segment, rest string) {
	name = name[1:]
	if i := strings.IndexByte(name, '/'); i >= 0 {
		return name[:i], name[i:]
	}
	return name, ""
}

// quote makes rejected input safe and short enough for an error message.
func quote(text string) string {
	const most = 80
	if utf8.RuneCountInString(text) > most {
		return fmt.Sprintf("%.*q…", most, text)
	}
	return fmt.Sprintf("%q", text)
}

// AppendQuoted appends s as a JSON string. It is UTF-8 and has no control character.
func (s Subject) AppendQuoted(dst []byte) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(s) {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

// EscapedSize returns the length of a subject inside a JSON string.
func EscapedSize(name string) int {
	return len(name) + strings.Count(name, `"`) + strings.Count(name, `\`)
}
