package display

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
)

func TestNothingCommandsTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\x07\r\x7f\u009b\u202e\u2028\x9b👩‍💻"
	const shown = `a\u001b[2J\u0007\u000d\u007f\u009b\u202e\u2028` + "\ufffd👩‍💻"
	ownColors := regexp.MustCompile("\x1b\\[\\d+m")
	for name, write := range map[string]func(*Output){
		"subject": func(o *Output) { _ = o.Message(client.Message{Subject: hostile}) },
		"type":    func(o *Output) { _ = o.Message(client.Message{Type: hostile}) },
		"data":    func(o *Output) { _ = o.Message(client.Message{Data: []byte(hostile)}) },
		"headers": func(o *Output) { _ = o.Message(client.Message{Headers: []byte(hostile)}) },
		"result":  func(o *Output) { _ = o.Result(message.Result{Subject: hostile}) },
		"JSON":    func(o *Output) { o.json = true; _ = o.Message(client.Message{JSON: []byte(hostile)}) },
		"letter":  func(o *Output) { _ = o.DeadLetter(client.DeadLetter{Error: hostile}) },
		"pending": func(o *Output) { _ = o.Pending(client.Pending{Error: hostile}) },
		"state":   func(o *Output) { _ = o.Pending(client.Pending{State: hostile}) },
		"outcome": func(o *Output) { _ = o.Outcome(hostile, "deleted", true) },
		"status":  func(o *Output) { o.Status(hostile) },
		"error":   func(o *Output) { o.Error(errors.New(hostile)) },
	} {
		for _, color := range []bool{false, true} {
			var out strings.Builder
			write(&Output{w: &out, terminal: true, color: color})
			got := out.String()
			if color {
				got = ownColors.ReplaceAllString(got, "")
			}
			if !strings.Contains(got, shown) || strings.Contains(got, "\x1b") || strings.Count(got, "\n") != 1 {
				t.Errorf("%s, colour %v: %q", name, color, got)
			}
		}
	}
}

func TestEscapedJSONKeepsItsMeaning(t *testing.T) {
	var got string
	if err := json.Unmarshal([]byte(escape("\"\\\\\u009b\u2066\x7f\"")), &got); err != nil || got != "\\\u009b\u2066\x7f" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAPipeGetsTheObjectAsItCame(t *testing.T) {
	const object = "{\"data\":\"\u2028<\"}"
	var out strings.Builder
	if err := New(&out, false).Message(client.Message{JSON: []byte(object)}); err != nil || out.String() != object+"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestMessagesOnATerminal(t *testing.T) {
	then := time.Date(2001, 2, 3, 4, 5, 6, 7e6, time.Local).UnixMilli()
	for want, m := range map[string]client.Message{
		`update        #42 /a {"n":1.10}`:                          {Type: "update", Seq: 42, Data: []byte(`{"n":1.10}`)},
		`snapshot        - /a null`:                                {Type: "snapshot", Data: []byte("null")},
		`    #7 /a +"x" from "a\u009b\n" headers {"k":"v"}`:        {Seq: 7, Data: []byte(`"x"`), Append: true, From: "a\u009b\n", Headers: []byte(`{"k":"v"}`)},
		`    #7 /a (deleted)`:                                      {Seq: 7, Deleted: true},
		`    #7 /a (2 bytes: 1b ff)`:                               {Seq: 7, Bytes: []byte{0x1b, 0xff}},
		`    #7 /a (99 bytes: ` + strings.Repeat("00 ", 16) + `…)`: {Seq: 7, Bytes: make([]byte, 99)},
	} {
		var out strings.Builder
		m.Subject, m.Time = "/a", then
		want = "2001-02-03 04:05:06.007 " + want + "\n"
		if err := (&Output{w: &out, terminal: true}).Message(m); err != nil || out.String() != want {
			t.Errorf("got %q, %v; want %q", out.String(), err, want)
		}
	}
}

func TestConsumersOnATerminal(t *testing.T) {
	var c, several client.Consumer
	const object = `{"name":"a\u202e","subject":"/\u009b","backoff":{"max_ms":1500},"max_bytes":1073741824,"pending":3,"bytes":2048,"workers":2}`
	const withList = `{"name":"b","template":"\u009b{sub}","cancelled":5,"subjects":["/a","/\u001b","/c","/d"],"delayed":4,"oldest_age_ms":184000000,"warning":"none\u0007"}`
	if err := errors.Join(json.Unmarshal([]byte(object), &c), json.Unmarshal([]byte(withList), &several)); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	o := &Output{w: &out, terminal: true}
	const want = `name         a\u202e
subject      /\u009b
backoff max  1.5s
max bytes    1GiB
pending      3
bytes        2.0 KiB
workers      2
name        b
template    \u009b{sub}
cancelled   5
subjects    /a
            /\u001b
            /c
            /d
delayed     4
oldest age  2d3h
warning     none\u0007
NAME     SUBJECTS               WORKERS  PENDING  DELAYED  OLDEST  IN FLIGHT  DEAD  ACKED  DROPPED  CANCELLED  TEMPLATE
a\u202e  /\u009b                2        3        0        -       0          0     0      0        0          -
b        /a /\u001b and 2 more  0        0        4        2d3h    0          0     0      0        5          \u009b{sub}
`
	if err := errors.Join(o.Consumer(c), o.Consumer(several), o.Consumers([]client.Consumer{c, several})); err != nil || out.String() != want {
		t.Errorf("got %v:\n%s", err, &out)
	}
}

func TestAgeHasAtMostTwoUnits(t *testing.T) {
	for ms, want := range map[int64]string{999: "999ms", 61_500: "1m1s", 3_725_000: "1h2m", 90_061_000: "1d1h"} {
		if got := age(ms); got != want {
			t.Errorf("%d ms is %q; want %q", ms, got, want)
		}
	}
}

func TestPendingOnATerminal(t *testing.T) {
	then := time.Date(2001, 2, 3, 4, 5, 6, 7e6, time.Local).UnixMilli()
	for want, p := range map[string]client.Pending{
		"(ready)":                  {State: "ready"},
		"(in flight, attempts: 1)": {State: "in_flight", Attempts: 1},
		"(waiting until 2001-02-03 04:05:07.007, attempts: 2, error: busy)": {State: "waiting", Until: then + 1000, Attempts: 2, Error: "busy"},
	} {
		var out strings.Builder
		p.Message = client.Message{Subject: "/a", Seq: 7, Time: then, Data: []byte("1")}
		want = "2001-02-03 04:05:06.007     #7 /a 1 " + want + "\n"
		if err := (&Output{w: &out, terminal: true}).Pending(p); err != nil || out.String() != want {
			t.Errorf("got %q, %v; want %q", out.String(), err, want)
		}
	}
}

func TestReportOnATerminal(t *testing.T) {
	then := time.Date(2001, 2, 3, 4, 5, 6, 7e6, time.Local).UnixMilli()
	report := wire.Report{Seq: 42, Subject: "/stop\u202e", Counts: wire.ReportCounts{Pending: 1, Acked: 1, Dead: 2}, Deliveries: []wire.ReportRow{
		{Consumer: "a\u202e", State: "acked", Attempts: 1, Time: then, Reply: []byte("\"\u009b\"")},
		{Consumer: "b", State: "pending", InFlight: true, Attempts: 2, Time: then},
		{Consumer: "c", State: "dead", Attempts: 5, Time: then, Error: "x\ty\n\x1b[2J"},
	}}
	const want = `CONSUMER  STATE               ATTEMPTS  SINCE                    REPLY OR ERROR
a\u202e   acked               1         2001-02-03 04:05:06.007  "\u009b"
b         pending, in flight  2         2001-02-03 04:05:06.007  -
c         dead                5         2001-02-03 04:05:06.007  error: x\u0009y\u000a\u001b[2J
#42 /stop\u202e 1 of 4 acked, 1 pending, 2 dead
`
	var out strings.Builder
	if err := (&Output{w: &out, terminal: true}).Report(report); err != nil || out.String() != want {
		t.Errorf("got %v:\n%s", err, &out)
	}
}
