package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/duration"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A parsedFlag checks its text as the command line is read, so that cobra names
// the flag in the error.
type parsedFlag[T any] struct {
	value *T
	kind  string // stands for the value in help
	text  string // as last given; at first, the default
	parse func(string) (T, error)
}

func (f *parsedFlag[T]) Type() string   { return f.kind }
func (f *parsedFlag[T]) String() string { return f.text }

func (f *parsedFlag[T]) Set(text string) (err error) {
	f.text = text
	*f.value, err = f.parse(text)
	return err
}

func countFlag(value *int) *parsedFlag[int] {
	return countFromFlag(value, 1)
}

func countFromFlag(value *int, least int) *parsedFlag[int] {
	return &parsedFlag[int]{value: value, kind: "N", parse: func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return 0, fmt.Errorf("give a whole number from %d up", least)
		}
		return n, nil
	}}
}

func seqFlag(value *uint64, least uint64) *parsedFlag[uint64] {
	return &parsedFlag[uint64]{value: value, kind: "SEQ", parse: func(text string) (uint64, error) {
		seq, err := strconv.ParseUint(text, 10, 53)
		if err != nil || seq < least {
			return 0, fmt.Errorf("give a message's seq, a whole number from %d up", least)
		}
		return seq, nil
	}}
}

// durationFlag takes its default as text, which may be empty.
func durationFlag(value *time.Duration, initial string) *parsedFlag[time.Duration] {
	*value, _ = duration.Parse(initial)
	return &parsedFlag[time.Duration]{value: value, kind: "DURATION", text: initial, parse: func(text string) (time.Duration, error) {
		d, err := duration.Parse(text)
		return d, cmp.Or(err, config.CheckDuration(d))
	}}
}

// waitFlag reads one of a consumer's waits as milliseconds, rounded up. It leaves nil if it is not given.
func waitFlag(ms **int64, mayBeZero bool) *parsedFlag[*int64] {
	return &parsedFlag[*int64]{value: ms, kind: "DURATION", parse: func(text string) (*int64, error) {
		if d, err := time.ParseDuration(text); err == nil && d == 0 && mayBeZero {
			return new(int64), nil
		}
		d, err := duration.Parse(text)
		if d > consume.MaxWaitMS*time.Millisecond {
			return nil, errors.New("give at most 7d")
		}
		return new((d + time.Millisecond - 1).Milliseconds()), err
	}}
}

// delayFlag reads how long consumers must wait, as milliseconds, rounded up.
func delayFlag(ms *int64) *parsedFlag[int64] {
	return &parsedFlag[int64]{value: ms, kind: "DURATION", parse: func(text string) (int64, error) {
		d, err := duration.Parse(text)
		if d > message.MaxDelayMS*time.Millisecond {
			return 0, errors.New("give at most 366d")
		}
		return (d + time.Millisecond - 1).Milliseconds(), err
	}}
}

// timeFlag reads a time as milliseconds since 1970. It refuses a number so small that it must be seconds.
func timeFlag(ms *int64) *parsedFlag[int64] {
	return &parsedFlag[int64]{value: ms, kind: "TIME", parse: func(text string) (int64, error) {
		const earliest = 1e12 // in 2001
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return max(earliest, t.UnixMilli()), nil
		}
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && n >= earliest {
			return n, nil
		}
		return 0, errors.New("give a time such as 2026-01-31T12:00:00Z, or milliseconds since 1970")
	}}
}

func sizeFlag(value *int64) *parsedFlag[int64] {
	return &parsedFlag[int64]{value: value, kind: "SIZE", parse: func(text string) (int64, error) {
		size, err := config.ParseBytes(text)
		if err != nil {
			return 0, errors.New("give a size above zero, such as 4096, 512KiB or 10GB")
		}
		return int64(size), nil
	}}
}

func priorityFlag(value *message.Priority) *parsedFlag[message.Priority] {
	return &parsedFlag[message.Priority]{value: value, kind: "high|normal|low", parse: func(text string) (p message.Priority, err error) {
		err = p.UnmarshalText([]byte(text))
		return p, err
	}}
}

func outcomeFlag(value *consume.Outcome) *parsedFlag[consume.Outcome] {
	return &parsedFlag[consume.Outcome]{value: value, kind: "STATE", parse: func(text string) (consume.Outcome, error) {
		switch outcome := consume.Outcome(text); outcome {
		case consume.Pending, consume.Acked, consume.Cancelled, consume.Dead, consume.Dropped:
			return outcome, nil
		default:
			return "", errors.New("give pending, acked, cancelled, dead or dropped")
		}
	}}
}

// textFlag refuses an empty value, which is mostly a script's unset variable.
func textFlag(value *string, kind string) *parsedFlag[string] {
	return &parsedFlag[string]{value: value, kind: kind, parse: func(text string) (string, error) {
		if text == "" {
			return "", errors.New("it is empty; give a value or leave the flag out")
		}
		return text, nil
	}}
}

func choiceFlag(value *string, one, other string) *parsedFlag[string] {
	return &parsedFlag[string]{value: value, kind: one + "|" + other, parse: func(text string) (string, error) {
		if text != one && text != other {
			return "", fmt.Errorf("give %s or %s", one, other)
		}
		return text, nil
	}}
}

// patternsFlag may be repeated. It does not split at commas, which a subject may have.
func patternsFlag(value *[]subject.Pattern) *parsedFlag[[]subject.Pattern] {
	return &parsedFlag[[]subject.Pattern]{value: value, kind: "PATTERN", parse: func(text string) ([]subject.Pattern, error) {
		p, err := subject.ParsePattern(text)
		return append(*value, p), err
	}}
}

// headerFlag may be repeated. It adds a name and a value.
func headerFlag(value *[][2]string) *parsedFlag[[][2]string] {
	return &parsedFlag[[][2]string]{value: value, kind: "NAME=VALUE", parse: func(text string) ([][2]string, error) {
		name, given, found := strings.Cut(text, "=")
		if !found {
			return nil, errors.New("give a name, an equals sign and a value, such as tenant=acme")
		}
		return append(*value, [2]string{name, given}), nil
	}}
}

// parsePatterns parses the arguments of a command that needs at least one.
func parsePatterns(args []string) ([]subject.Pattern, error) {
	if len(args) == 0 {
		return nil, usagef("name a pattern, such as '/stocks/**', in quotes to keep it from the shell")
	}
	patterns := make([]subject.Pattern, len(args))
	for i, arg := range args {
		var err error
		if patterns[i], err = subject.ParsePattern(arg); err != nil {
			return nil, usageError{err}
		}
	}
	return patterns, nil
}

// parseOnePattern is [parsePatterns] for a command that takes no more than one.
func parseOnePattern(args []string) ([]subject.Pattern, error) {
	if len(args) > 1 {
		return nil, usagef("got %d patterns; name one, in quotes to keep it from the shell", len(args))
	}
	return parsePatterns(args)
}

// atMostOne refuses a command line that has more than one of the named flags.
func atMostOne(cmd *cobra.Command, names ...string) error {
	var given []string
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			given = append(given, "--"+name)
		}
	}
	if len(given) > 1 {
		return usagef("%s exclude each other; keep one", strings.Join(given, " and "))
	}
	return nil
}
