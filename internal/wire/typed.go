package wire

import (
	"cmp"
	"strconv"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// Options are the fields of a request in a protocol that has types of its own. They are read as
// those of a query, so that each rule and error is the same on every way in.
type Options []field

// Text adds one, unless it is empty.
func (o Options) Text(name, value string) Options {
	if value == "" {
		return o
	}
	return append(o, field{name: name, value: []byte(value), query: true})
}

// Number adds one, unless it is zero.
func (o Options) Number(name string, n int64) Options {
	if n == 0 {
		return o
	}
	return append(o, field{name: name, value: strconv.AppendInt(nil, n, 10), query: true})
}

// Seq adds one, unless it is zero.
func (o Options) Seq(name string, seq uint64) Options {
	if seq == 0 {
		return o
	}
	return o.Text(name, strconv.FormatUint(seq, 10))
}

// Optional adds one if it is set, even to zero.
func (o Options) Optional(name string, n *uint32) Options {
	if n == nil {
		return o
	}
	return o.Text(name, strconv.FormatUint(uint64(*n), 10))
}

// List adds one, unless it is empty.
func (o Options) List(name string, items []string) Options {
	if len(items) == 0 {
		return o
	}
	return append(o, field{name: name, value: Marshal(items)})
}

// Draft sets the options of a message.
func (o Options) Draft(d *message.Draft, supersedes []string) (err error) {
	if len(supersedes) > 0 {
		d.Supersedes, err = parsePatterns("supersedes", supersedes, maxSupersedes)
	}
	return cmp.Or(err, draftOptions.apply(d, o))
}

// Subscribe reads a subscription.
func (o Options) Subscribe(patterns []string) (s push.Subscribe, err error) {
	if s.Patterns, err = parsePatterns("subjects", patterns, maxPatterns); err == nil {
		err = subscribeOptions.apply(&s, o)
	}
	return s, cmp.Or(err, checkSubscribe(&s))
}

// Snapshots reads a query for snapshots.
func (o Options) Snapshots(patterns []string) (q SnapshotQuery, err error) {
	q.Limit = defaultLimit
	q.Patterns, err = parsePatterns("subjects", patterns, maxPatterns)
	err = cmp.Or(err, snapshotOptions.apply(&q, o), q.finish())
	return q, err
}

// History reads a query for history.
func (o Options) History(patterns []string) (q HistoryQuery, err error) {
	q.Patterns, err = parsePatterns("subjects", patterns, maxPatterns)
	err = cmp.Or(err, historyOptions.apply(&q, o))
	q.finish()
	return q, err
}

// Report reads a query for a delivery report.
func (o Options) Report(seq uint64) (ReportQuery, error) {
	q, err := ParseReportQuery(strconv.FormatUint(seq, 10), "")
	err = cmp.Or(err, reportOptions.apply(&q, o))
	return q, err
}

// Consume reads what a worker asks for.
func (o Options) Consume() (c Consume, err error) {
	if err = consumeFields.apply(&c, o); err == nil && c.Consumer == "" {
		err = fault.Errorf(fault.BadRequest, `the worker names no "consumer"; give the name of one`)
	}
	return c, err
}

// Answer reads a worker's verdict, for the op of that name. A reply must be valid JSON.
func (o Options) Answer(op string) (consume.Answer, error) {
	r := Request{Op: op}
	err := r.set(o)
	return r.Answer, err
}

func parsePatterns(name string, texts []string, most int) (_ subject.Set, err error) {
	switch {
	case len(texts) == 0:
		return nil, fault.Errorf(fault.BadRequest, `%q is empty; give a pattern, such as "/orders/**"`, name)
	case len(texts) > most:
		return nil, fault.Errorf(fault.TooLarge, "%q has more than %d patterns; use wildcards", name, most)
	}
	patterns := make([]subject.Pattern, len(texts))
	for i, text := range texts {
		if patterns[i], err = ParsePattern(text); err != nil {
			return nil, err
		}
	}
	return subject.NewSet(patterns...), nil
}
