package protocol

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// MaxWaitMS bounds every timeout, backoff and delay of a consumer.
const MaxWaitMS = 7 * 24 * 60 * 60 * 1000

// Settings define a consumer. Their JSON form is also how they are stored.
type Settings struct {
	Name         string           `json:"name"`
	Subject      subject.Pattern  `json:"subject"`
	Start        string           `json:"start"`
	AckTimeoutMS int64            `json:"ack_timeout_ms"`
	MaxAttempts  uint64           `json:"max_attempts"`
	Backoff      Backoff          `json:"backoff"`
	MaxInFlight  int              `json:"max_in_flight"`
	Ordered      bool             `json:"ordered"`
	Exclusive    bool             `json:"exclusive"`
	Priority     message.Priority `json:"priority,omitzero"`
	MaxBytes     int64            `json:"max_bytes"` // of its own store
	Sink         `json:",inline"`
	Hold         Hold `json:"hold,omitzero"` // only the server sets it, and admins see it as the breaker
}

// The values of Settings.Start.
const (
	StartNew    = "new"
	StartOldest = "oldest"
)

// Backoff bounds the wait after a failed attempt, which doubles each time.
type Backoff struct {
	InitialMS int64 `json:"initial_ms"`
	MaxMS     int64 `json:"max_ms"`
}

// Patterns returns what the consumer selects.
func (s *Settings) Patterns() subject.Set {
	return subject.Set{s.Subject}
}

// CheckConsumerName returns an error unless name can be a consumer's, which is one segment of a URL.
func CheckConsumerName(name string) error {
	const mostBytes = 256
	odd := func(r rune) bool { return r == '/' || r == '*' || unicode.IsControl(r) }
	if name == "" || name == "." || name == ".." || len(name) > mostBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, odd) {
		return Errorf(BadRequest, `%.60q cannot name a consumer; give 1 to %d bytes of text without /, * or control characters, such as "billing"`, name, mostBytes)
	}
	return nil
}

var settingsFields = sinkFields.with(setters[Settings]{
	"name": func(s *Settings, f field) error {
		var name string
		if f.text(&name) != nil || name != s.Name {
			return f.invalid("the name in the URL, or left out")
		}
		return nil
	},
	"subject": func(s *Settings, f field) (err error) {
		var text string
		if err = f.text(&text); err == nil {
			s.Subject, err = ParsePattern(text)
		}
		return err
	},
	"start": func(s *Settings, f field) (err error) {
		s.Start, err = f.choice(StartNew, StartOldest)
		return err
	},
	"ack_timeout_ms": func(s *Settings, f field) (err error) {
		s.AckTimeoutMS, err = f.integer(1, MaxWaitMS)
		return err
	},
	"max_attempts": func(s *Settings, f field) error {
		n, err := f.integer(1, 1_000_000)
		s.MaxAttempts = uint64(n)
		return err
	},
	"backoff":       func(s *Settings, f field) error { return s.Backoff.set(f) },
	"max_in_flight": func(s *Settings, f field) error { return f.count(&s.MaxInFlight, 1) },
	"ordered": func(s *Settings, f field) (err error) {
		s.Ordered, err = f.boolean()
		return err
	},
	"exclusive": func(s *Settings, f field) (err error) {
		s.Exclusive, err = f.boolean()
		return err
	},
	"priority": func(s *Settings, f field) error { return f.priority(&s.Priority) },
	"max_bytes": func(s *Settings, f field) (err error) {
		s.MaxBytes, err = f.integer(1, maxInteger)
		return err
	},
})

var backoffFields = setters[Backoff]{
	"initial_ms": func(b *Backoff, f field) (err error) {
		b.InitialMS, err = f.integer(0, MaxWaitMS)
		return err
	},
	"max_ms": func(b *Backoff, f field) (err error) {
		b.MaxMS, err = f.integer(0, MaxWaitMS)
		return err
	},
}

// set lets a bound that is left out give way to one that is given.
func (b *Backoff) set(f field) error {
	const unset = -1
	given := Backoff{unset, unset}
	if err := backoffFields.applyObject(&given, f.value, `{"initial_ms":1000,"max_ms":60000}`); err != nil {
		return err
	}
	if given.MaxMS == unset {
		given.MaxMS = max(b.MaxMS, given.InitialMS)
	}
	if given.InitialMS == unset {
		given.InitialMS = min(b.InitialMS, given.MaxMS)
	}
	if *b = given; b.InitialMS > b.MaxMS {
		return Errorf(BadRequest, `the backoff's "initial_ms" is more than its "max_ms"; lower the one or raise the other`)
	}
	return nil
}

// ParseSettings reads the body that defines the named consumer. What it leaves out gets its default.
func ParseSettings(name string, text []byte) (Settings, error) {
	s := Settings{
		Name: name, Start: StartNew, AckTimeoutMS: 30_000, MaxAttempts: 5,
		Backoff: Backoff{InitialMS: 1000, MaxMS: 60_000}, MaxInFlight: 100, MaxBytes: 1 << 30,
	}
	const example = `{"subject":"/orders/**"}`
	err := cmp.Or(CheckConsumerName(name), settingsFields.applyObject(&s, text, example))
	if err == nil && s.HasSink() { // which has another default
		s.Ordered = true
		err = settingsFields.applyObject(&s, text, example)
	}
	switch {
	case err != nil:
		return s, err
	case s.Subject == "":
		return s, Errorf(BadRequest, `the consumer names no pattern; give a "subject", such as "/orders/**"`)
	case s.Webhook.URL != "" && s.Bridge.Name != "":
		return s, Errorf(BadRequest, `the consumer has both "webhook" and "bridge"; give one, and define another consumer for the other`)
	case s.Exclusive && s.HasSink():
		return s, Errorf(BadRequest, `the server does this consumer's deliveries, so it cannot be "exclusive"; leave that out`)
	}
	return s, nil
}

// Counts say where a consumer's messages are.
type Counts struct {
	Pending     uint64 `json:"pending"`
	InFlight    uint64 `json:"in_flight"`
	DeadLetters uint64 `json:"dead_letters"`
	Acked       uint64 `json:"acked"`
	Dropped     uint64 `json:"dropped"` // lost for want of room in its own store
	Bytes       int64  `json:"bytes"`   // in its own store
}

// A Consumer is what an admin is told about one.
type Consumer struct {
	Settings `json:",inline"`
	Counts   `json:",inline"`
	Breaker  Breaker `json:"breaker,omitzero"` // if it has a sink

	Deaths uint64         `json:"-"`             // how many dead letters it has ever numbered
	Mark   DeadLetterMark `json:"mark,omitzero"` // of the dead letters that are counted
}

// A PageQuery selects a page of a list.
type PageQuery struct {
	After string // the next_page of the one before
	Limit int
}

var pageOptions = setters[PageQuery]{
	"limit": func(q *PageQuery, f field) error { return f.count(&q.Limit, 1) },
	"page":  func(q *PageQuery, f field) error { return f.text(&q.After) },
}

// ParsePageQuery reads the query of a route that lists consumers or dead letters.
func ParsePageQuery(query string) (PageQuery, error) {
	q := PageQuery{Limit: defaultLimit}
	err := pageOptions.applyQuery(&q, query)
	return q, err
}

// ConsumerPage lists consumers by name.
type ConsumerPage struct {
	Consumers []Consumer `json:"consumers"`
	NextPage  *string    `json:"next_page"`
}
