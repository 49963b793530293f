package wire

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
)

const maxConsumerPatterns = 256

var settingsFields = sinkFields.with(setters[consume.Settings]{
	"name": func(s *consume.Settings, f field) error {
		var name string
		if f.text(&name) != nil || name != s.Name {
			return f.invalid("the name in the URL, or left out")
		}
		return nil
	},
	"template": func(s *consume.Settings, f field) error { return f.text(&s.Template) },
	"subject": func(s *consume.Settings, f field) (err error) {
		var text string
		if err = f.text(&text); err == nil {
			s.Subject, err = ParsePattern(text)
		}
		return err
	},
	"subjects": func(s *consume.Settings, f field) error {
		var list push.Subscribe
		err := setPatternList(&list, f)
		if s.Subjects = list.Patterns; err == nil && len(s.Subjects) > maxConsumerPatterns {
			return fault.Errorf(fault.TooLarge, `"subjects" has more than %d patterns; use wildcards or several consumers`, maxConsumerPatterns)
		}
		return err
	},
	"start": func(s *consume.Settings, f field) (err error) {
		s.Start, err = f.choice(consume.StartNew, consume.StartOldest)
		return err
	},
	"ack_timeout_ms": func(s *consume.Settings, f field) (err error) {
		s.AckTimeoutMS, err = f.integer(1, consume.MaxWaitMS)
		return err
	},
	"max_attempts": func(s *consume.Settings, f field) error {
		n, err := f.integer(1, 1_000_000)
		s.MaxAttempts = uint64(n)
		return err
	},
	"backoff":       func(s *consume.Settings, f field) error { return setBackoff(&s.Backoff, f) },
	"max_in_flight": func(s *consume.Settings, f field) error { return f.count(&s.MaxInFlight, 1) },
	"ordered": func(s *consume.Settings, f field) (err error) {
		s.Ordered, err = f.boolean()
		return err
	},
	"exclusive": func(s *consume.Settings, f field) (err error) {
		s.Exclusive, err = f.boolean()
		return err
	},
	"priority": func(s *consume.Settings, f field) error { return f.priority(&s.Priority) },
	"by_priority": func(s *consume.Settings, f field) (err error) {
		s.ByPriority, err = f.boolean()
		return err
	},
	"when_full": func(s *consume.Settings, f field) (err error) {
		s.WhenFull, err = f.choice(consume.Refuse, consume.Drop)
		return err
	},
	"max_age": func(s *consume.Settings, f field) error {
		var text string
		if f.text(&text) != nil || s.MaxAge.UnmarshalText([]byte(text)) != nil {
			return f.invalid(`a duration with its unit, such as "90s" or "7d"`)
		}
		return nil
	},
	"max_bytes": func(s *consume.Settings, f field) (err error) {
		s.MaxBytes, err = f.integer(1, maxInteger)
		return err
	},
})

var backoffFields = setters[consume.Backoff]{
	"initial_ms": func(b *consume.Backoff, f field) (err error) {
		b.InitialMS, err = f.integer(0, consume.MaxWaitMS)
		return err
	},
	"max_ms": func(b *consume.Backoff, f field) (err error) {
		b.MaxMS, err = f.integer(0, consume.MaxWaitMS)
		return err
	},
}

// setBackoff lets a bound that is left out give way to one that is given.
func setBackoff(b *consume.Backoff, f field) error {
	const unset = -1
	given := consume.Backoff{InitialMS: unset, MaxMS: unset}
	if err := backoffFields.applyObject(&given, f.value, `{"initial_ms":1000,"max_ms":60000}`); err != nil {
		return err
	}
	if given.MaxMS == unset {
		given.MaxMS = max(b.MaxMS, given.InitialMS)
	}
	if given.InitialMS == unset {
		given.InitialMS = min(b.InitialMS, given.MaxMS)
	}
	*b = given
	if b.InitialMS > b.MaxMS {
		return fault.Errorf(fault.BadRequest, `the backoff's "initial_ms" is more than its "max_ms"; lower the one or raise the other`)
	}
	return nil
}

// ParseSettings reads the body that defines the named consumer. What it leaves out gets its default.
func ParseSettings(name string, text []byte) (consume.Settings, error) {
	s := consume.Settings{
		Name: name, Start: consume.StartNew, AckTimeoutMS: 30_000, MaxAttempts: 5,
		Backoff: consume.Backoff{InitialMS: 1000, MaxMS: 60_000}, MaxInFlight: 100, MaxBytes: 1 << 30,
	}
	const example = `{"subject":"/orders/**"}`
	err := cmp.Or(consume.CheckName(name), settingsFields.applyObject(&s, text, example))
	if err == nil && s.HasSink() { // which has another default
		s.Ordered = true
		err = settingsFields.applyObject(&s, text, example)
	}
	if s.MaxAge != 0 {
		s.WhenFull = cmp.Or(s.WhenFull, consume.Drop)
	}
	s.WhenFull = cmp.Or(s.WhenFull, consume.Refuse)
	switch {
	case err != nil:
		return s, err
	case len(s.Patterns()) == 0:
		return s, fault.Errorf(fault.BadRequest, `the consumer names no pattern; give a "subject", such as "/orders/**", or a list of "subjects"`)
	case s.Subject != "" && s.Subjects != nil:
		return s, fault.Errorf(fault.BadRequest, `the consumer has both "subject" and "subjects"; give one`)
	case s.Webhook.URL != "" && s.Bridge.Name != "":
		return s, fault.Errorf(fault.BadRequest, `the consumer has both "webhook" and "bridge"; give one, and define another consumer for the other`)
	case s.Exclusive && s.HasSink():
		return s, fault.Errorf(fault.BadRequest, `the server does this consumer's deliveries, so it cannot be "exclusive"; leave that out`)
	}
	return s, nil
}

// OnlyNames reports whether the body that defines a consumer has no settings, so that they must come from a template.
func OnlyNames(text []byte) bool {
	fields, err := objectFields(text, "")
	return err == nil && !slices.ContainsFunc(fields, func(f field) bool { return f.name != "name" && f.name != "template" })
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

// ParsePageQuery reads the query of a route that lists consumers, or their messages.
func ParsePageQuery(query string) (PageQuery, error) {
	q := PageQuery{Limit: defaultLimit}
	err := pageOptions.applyQuery(&q, query)
	return q, err
}

// ConsumerPage lists consumers by name.
type ConsumerPage struct {
	Consumers []consume.Consumer `json:"consumers"`
	NextPage  *string            `json:"next_page"`
}

// PendingPage lists the messages that a consumer has not settled.
type PendingPage struct {
	Pending  []Pending `json:"pending"`
	NextPage *string   `json:"next_page"`
}

// Pending is one of them.
type Pending struct {
	Message   *push.Encoded `json:"message"`
	MessageID string        `json:"message_id"`
	State     consume.State `json:"state"`
	Attempts  uint64        `json:"attempts"`
	Until     int64         `json:"until,omitzero"` // when its wait ends
	Error     string        `json:"error,omitzero"` // of its last failed attempt
}

var sinkFields = setters[consume.Settings]{
	"webhook": func(s *consume.Settings, f field) error {
		const example = `{"url":"https://billing.example.com/hook"}`
		err := webhookFields.applyObject(&s.Webhook, f.value, example)
		if err == nil && s.Webhook.URL == "" {
			return fault.Errorf(fault.BadRequest, `the webhook has no "url"; write it like %s`, example)
		}
		return err
	},
	"bridge": func(s *consume.Settings, f field) error {
		const example = `{"name":"plant"}`
		err := targetFields.applyObject(&s.Bridge, f.value, example)
		if err == nil && s.Bridge.Name == "" {
			return fault.Errorf(fault.BadRequest, `the bridge has no "name"; write it like %s`, example)
		}
		return err
	},
}

var targetFields = setters[consume.Target]{
	"name":     func(t *consume.Target, f field) error { return f.text(&t.Name) },
	"topic":    func(t *consume.Target, f field) error { return f.text(&t.Topic) },
	"exchange": func(t *consume.Target, f field) error { return f.text(&t.Exchange) },
}

var webhookFields = setters[consume.Webhook]{
	"url":    func(w *consume.Webhook, f field) error { return f.text(&w.URL) },
	"secret": func(w *consume.Webhook, f field) error { return f.text(&w.Secret) },
}
