package traffic

import (
	"strings"
	"testing"
)

func TestLedgerNoticesEachBrokenPromise(t *testing.T) {
	m := func(number int, seq uint64) Message { return Message{Subject: "/a", Number: number, Seq: seq} }
	for name, c := range map[string]struct {
		resent   []Message
		received []Message
		want     string // in the first violation
	}{
		"in order":            {received: []Message{m(1, 4), m(2, 7)}},
		"a gap":               {received: []Message{m(1, 4), m(3, 8)}, want: "lost"},
		"delivered twice":     {received: []Message{m(1, 4), m(1, 4)}, want: "came after seq 4"},
		"stored twice":        {received: []Message{m(1, 4), m(1, 5)}, want: "repeated:"},
		"twice without a seq": {received: []Message{m(1, 0), m(1, 0)}, want: "repeated:"},
		"another seq":         {received: []Message{m(1, 5)}, want: "not alike"},
		"redelivered":         {received: []Message{m(1, 0), {Subject: "/a", Number: 1, Redelivered: true}}},
		"resent":              {resent: []Message{m(1, 0)}, received: []Message{m(1, 4), m(1, 5)}},
		"more than resent":    {resent: []Message{m(1, 0)}, received: []Message{m(1, 4), m(1, 5), m(1, 6)}, want: "too often"},
	} {
		var violations []string
		l := NewLedger(func(violation string) { violations = append(violations, violation) })
		publisher, reader := l.Publisher("publisher"), l.Reader("reader")
		publisher.Acknowledged(m(1, 4))
		for _, m := range c.resent {
			publisher.Resending(m)
		}
		delivered := l.Delivered()
		if delivered() == nil {
			t.Errorf("%s: all is delivered before anything has come", name)
		}
		for _, m := range c.received {
			reader.Received(m)
		}
		if (c.want == "") != (violations == nil) || violations != nil && !strings.Contains(violations[0], c.want) {
			t.Errorf("%s: the violations are %q, want %q", name, violations, c.want)
		}
		if err := delivered(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLedgerForgetsOldMessages(t *testing.T) {
	l := NewLedger(func(violation string) { t.Error(violation) })
	reader := l.Reader("reader")
	for number := 1; number <= 2*remembered+1; number++ {
		reader.Received(Message{Subject: "/a", Number: number, Seq: uint64(number)})
	}
	if kept := len(l.newer) + len(l.older); kept != remembered+1 {
		t.Errorf("it keeps %d messages", kept)
	}
}
