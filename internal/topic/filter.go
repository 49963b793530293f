package topic

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

const sharePrefix = "$share/"

// ErrMalformed is what a filter wraps that breaks the standard's syntax.
var ErrMalformed = fault.Errorf(fault.BadSubject, "the filter is malformed")

// A Filter is a topic filter.
type Filter struct {
	Text     string      // as the client wrote it, with any $share/group/
	Group    string      // empty unless it is shared
	Patterns subject.Set // a/# has /a and /a/**
}

// A Subscription is a filter with its options.
type Subscription struct {
	Filter
	QoS               uint8
	NoLocal           bool
	RetainAsPublished bool
	ID                uint32 // zero for none
}

// ParseFilter reads a filter. An error that is not [ErrMalformed] is for the limits of a subject.
func ParseFilter(text string) (Filter, error) {
	f := Filter{Text: text}
	levels := text
	if rest, shared := strings.CutPrefix(text, sharePrefix); shared {
		f.Group, levels, _ = strings.Cut(rest, "/")
		if f.Group == "" || strings.ContainsAny(f.Group, "+#") {
			return Filter{}, malformed(text, errors.New("give the group a name without wildcards, as in $share/workers/jobs/#"))
		}
	}
	if levels == "" || !Portable(text) {
		return Filter{}, malformed(text, errors.New("give UTF-8 text without control characters, such as sensors/#"))
	}
	if err := CheckWildcards(levels); err != nil {
		return Filter{}, malformed(text, err)
	}
	if len(f.Group) > subject.MaxBytes {
		return Filter{}, fault.Errorf(fault.TooLarge, "the group of the filter %.80q is more than %d bytes long; use a shorter name", text, subject.MaxBytes)
	}
	var err error
	if f.Patterns, err = patternsOf(levels); err != nil {
		return Filter{}, err
	}
	return f, nil
}

func malformed(text string, remedy error) error {
	return fmt.Errorf("%.80q: %w; %w", text, ErrMalformed, remedy)
}

// CheckWildcards refuses a filter whose wildcards stand where the standard allows none.
func CheckWildcards(filter string) error {
	for rest, more := filter, true; more; {
		var level string
		level, rest, more = strings.Cut(rest, "/")
		if len(level) > 1 && strings.ContainsAny(level, "+#") || level == "#" && more {
			return errors.New("+ must be a whole level, and # the whole last one")
		}
	}
	return nil
}

// patternsOf returns the patterns of a filter that is well formed.
func patternsOf(filter string) (subject.Set, error) {
	if filter == "#" {
		return subject.Set{"/**"}, nil
	}
	var patterns subject.Set
	parent, open := strings.CutSuffix(filter, "/#")
	if parent != "" {
		path, err := pathOf(parent)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, subject.Pattern(path))
	}
	if !open {
		return patterns, nil
	}
	// Where the limits leave room for no child, or only for one of a single byte, ** would be no valid pattern.
	if children, err := pathOf(parent + "/+"); err == nil {
		if len(children) < subject.MaxBytes {
			children += "*"
		}
		patterns = append(patterns, subject.Pattern(children))
	}
	return subject.NewSet(patterns...), nil
}

// Match reports whether f selects s. It goes by Patterns, which rights may have narrowed, and no
// leading wildcard matches a topic that starts with $.
func (f *Filter) Match(s subject.Subject) bool {
	return f.Patterns.Match(s) && (!StartsWithDollar(s) || !f.StartsWithWildcard())
}

// StartsWithWildcard reports whether the first level of f, after any $share/group/, is + or #.
func (f *Filter) StartsWithWildcard() bool {
	levels := f.Text
	if f.Group != "" {
		levels = levels[len(sharePrefix)+len(f.Group)+len("/"):]
	}
	return strings.HasPrefix(levels, "+") || strings.HasPrefix(levels, "#")
}

// StartsWithDollar reports whether the topic name of s does.
func StartsWithDollar(s subject.Subject) bool {
	if !strings.HasPrefix(string(s), "/%24") {
		return s.Reserved()
	}
	segment, _, _ := strings.Cut(string(s[1:]), "/")
	_, size := wholeEscape(segment, first)
	return size > 0
}
