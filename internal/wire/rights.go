package wire

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// An Action is what a caller wants to do with some subjects.
type Action string

// The actions. Reading snapshots or history is subscribing.
const (
	Subscribing Action = "subscribe"
	Publishing  Action = "publish"
)

// A Question asks the back end whether a user may do something with all of some subjects.
type Question struct {
	User     string         `json:"user"`
	Claims   jsontext.Value `json:"claims"`
	Action   Action         `json:"action"`
	Subjects subject.Set    `json:"subjects"`
}

// A Verdict is the answer to a [Question], and how long it may be used.
type Verdict struct {
	Allow bool
	TTL   time.Duration
}

// How long a verdict lasts if it does not say, and at most.
const (
	allowTTL   = time.Minute
	refusalTTL = 5 * time.Second
	maxTTL     = 24 * time.Hour
)

// ParseVerdict reads the back end's answer. It ignores other fields, and its errors quote nothing of the text.
func ParseVerdict(text []byte) (Verdict, error) {
	var body struct {
		Allow *bool    `json:"allow"`
		TTL   *float64 `json:"ttl_ms"`
	}
	switch err := json.Unmarshal(text, &body); {
	case err != nil || body.Allow == nil || body.TTL != nil && *body.TTL < 0:
		return Verdict{}, errors.New(`the answer is not like {"allow":true,"ttl_ms":60000}; "allow" must be true or false, and "ttl_ms" a number from 0 up, or absent`)
	case body.TTL != nil:
		return Verdict{*body.Allow, time.Duration(min(*body.TTL, float64(maxTTL.Milliseconds()))) * time.Millisecond}, nil
	case *body.Allow:
		return Verdict{true, allowTTL}, nil
	default:
		return Verdict{false, refusalTTL}, nil
	}
}

// A Recheck names the rights that may have changed: a user's, those to some subjects, or that user's to those.
type Recheck struct {
	User     string      `json:"user,omitzero"`
	Patterns subject.Set `json:"subjects,omitempty"`
}

const (
	maxRecheckPatterns  = 100
	maxRecheckUserBytes = 4 << 10
)

var recheckFields = setters[Recheck]{
	"user": func(r *Recheck, f field) error {
		if err := f.text(&r.User); err != nil || r.User != "" && len(r.User) <= maxRecheckUserBytes {
			return err
		}
		return fault.Errorf(fault.BadRequest, `"user" is empty or too long; give 1 to %d bytes, or leave it out for all users`, maxRecheckUserBytes)
	},
	"subject": addRecheckPattern,
	"subjects": func(r *Recheck, f field) error {
		before := len(r.Patterns)
		if err := f.elements(maxRecheckPatterns, func(element field) error { return addRecheckPattern(r, element) }); err != nil || len(r.Patterns) > before {
			return err
		}
		return f.invalid("a list of one pattern or more")
	},
}

func addRecheckPattern(r *Recheck, f field) error {
	var text string
	if err := f.text(&text); err != nil {
		return err
	}
	p, err := ParsePattern(text)
	if err != nil {
		return err
	}
	r.Patterns = append(r.Patterns, p)
	return nil
}

// ParseRecheck reads the body of a recheck.
func ParseRecheck(text []byte) (r Recheck, err error) {
	if err := recheckFields.applyObject(&r, text, `{"user":"alice"}`); err != nil {
		return r, err
	}
	if r.User == "" && len(r.Patterns) == 0 {
		return r, fault.Errorf(fault.BadRequest, `the recheck names nothing; give "user", "subject" or "subjects"`)
	}
	r.Patterns = subject.NewSet(r.Patterns...)
	return r, nil
}
