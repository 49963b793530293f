package wire

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// Bounds of a read.
const (
	defaultLimit = 1000
	maxLimit     = 10_000 // of limit and of last
	maxPatterns  = 1000
	maxConflate  = time.Hour
)

var subscribeOptions = windowOptions.with(setters[push.Subscribe]{
	"cursor": func(s *push.Subscribe, f field) error { return f.cursor(&s.Cursor) },
	"last":   func(s *push.Subscribe, f field) error { return f.count(&s.Last, 0) },
	"snapshot": func(s *push.Subscribe, f field) error {
		word, err := f.choice("all", "none")
		s.NoSnapshots = word == "none"
		return err
	},
	"priority": func(s *push.Subscribe, f field) error { return f.priority(&s.Priority) },
	"where":    func(s *push.Subscribe, f field) error { return f.filter(&s.Where) },
	"have":     setHave,
	"delta": func(s *push.Subscribe, f field) (err error) {
		s.Delta, err = f.boolean()
		return err
	},
	"conflate_ms": func(s *push.Subscribe, f field) error {
		ms, err := f.integer(0, maxConflate.Milliseconds())
		s.Conflate = time.Duration(ms) * time.Millisecond
		return err
	},
})

var subscribeFields = subscribeOptions.with(setters[push.Subscribe]{
	"subject":  func(s *push.Subscribe, f field) error { return setPatterns(s, f) },
	"subjects": setPatternList,
	"compress": func(s *push.Subscribe, f field) (err error) {
		s.Compress, err = f.boolean()
		return err
	},
})

func setPatternList(sub *push.Subscribe, f field) error {
	if f.value[0] != '[' {
		return f.invalid(`a list of patterns, such as ["/a/*","/b"]`)
	}
	s := newScanner(f.value)
	defer s.release()
	var each []field
	err := s.each(']', func() error {
		if len(each) == maxPatterns {
			return fault.Errorf(fault.TooLarge, `%q has more than %d patterns; use wildcards or several requests`, f.name, maxPatterns)
		}
		value, err := s.value()
		each = append(each, field{name: f.name + "[]", value: value})
		return err
	})
	if err != nil {
		return err
	}
	return setPatterns(sub, each...)
}

// addPatterns adds a list of patterns to a set.
func addPatterns(into *subject.Set, f field) error {
	var more push.Subscribe
	err := setPatternList(&more, f)
	*into = subject.NewSet(slices.Concat(*into, more.Patterns)...)
	return err
}

func setPatterns(s *push.Subscribe, fields ...field) error {
	if s.Patterns != nil {
		return fault.Errorf(fault.BadRequest, `the subscription has both "subject" and "subjects"; give one`)
	}
	patterns := make([]subject.Pattern, len(fields))
	for i, f := range fields {
		var text string
		err := f.text(&text)
		if err != nil {
			return err
		}
		if patterns[i], err = ParsePattern(text); err != nil {
			return err
		}
	}
	s.Patterns = subject.NewSet(patterns...)
	return nil
}

func checkSubscribe(s *push.Subscribe) error {
	switch {
	case len(s.Patterns) == 0:
		return fault.Errorf(fault.BadRequest, `the subscription names no pattern; give "subject" or "subjects"`)
	case s.Window != nil:
		return checkWindow(s)
	case s.Conflate > 0 && s.Last > 0:
		return fault.Errorf(fault.BadRequest, `a subscription with "conflate_ms" has no replay; leave out "last" or "conflate_ms"`)
	case s.NoSnapshots && (s.Delta || s.Have != nil):
		return fault.Errorf(fault.BadRequest, `"delta" and "have" build on the snapshots; leave them out, or "snapshot":"none"`)
	case s.Have != nil && s.Where != nil:
		return fault.Errorf(fault.BadRequest, `"have" compares all the snapshots; leave it out, or "where"`)
	case s.Have != nil && s.Conflate == 0:
		return fault.Errorf(fault.BadRequest, `"have" is for a subscription without a replay; give "conflate_ms" too, or resume from a "cursor"`)
	}
	return nil
}

// ParsePattern is [subject.ParsePattern] with an error for clients.
func ParsePattern(text string) (subject.Pattern, error) {
	p, err := subject.ParsePattern(text)
	if err != nil {
		return "", fault.Errorf(fault.BadSubject, "%v", err)
	}
	return p, nil
}

var streamOptions = subscribeOptions.with(setters[push.Subscribe]{"ticket": credential, "token": credential})

// credential passes over an option that the route has read before the others.
func credential(*push.Subscribe, field) error { return nil }

// ParseStreamQuery reads the query and the Last-Event-ID header of the Server-Sent Events route.
// EventSource repeats its first URL, so the id of its last event is newer than a cursor there.
func ParseStreamQuery(p subject.Pattern, query, lastEventID string) (push.Subscribe, error) {
	s := push.Subscribe{Patterns: subject.Set{p}}
	inQuery, query := cutLastEventID(query)
	if err := streamOptions.applyQuery(&s, query); err != nil {
		return s, err
	}
	if id := cmp.Or(lastEventID, inQuery); id != "" {
		s.Cursor = new(message.ParseCursor(id))
	}
	return s, checkSubscribe(&s)
}
