package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/consume"
)

func newConsumer(id uint64, name string) *Consumer {
	settings := &consume.Settings{Name: name, WhenFull: consume.Refuse, MaxBytes: gib, AckTimeoutMS: 30_000}
	return &Consumer{Standing: consume.Standing{ID: id, Settings: settings}}
}

// A surveyor looks at consumers at the times that a test chooses.
type surveyor struct {
	tracks map[uint64]track
}

func (v *surveyor) at(second int64, consumers ...*Consumer) findings {
	s := newSurvey(v.tracks, start+second*1000)
	for _, c := range consumers {
		if Watches(c.Settings) {
			s.add(c)
		}
	}
	v.tracks = s.after
	own, shared := s.findings()
	return merge(slices.Concat(own, shared))
}

func TestConsumerIsJudgedOverTime(t *testing.T) {
	type step struct {
		second int64
		change func(c *Consumer, now int64) // may be nil
		want   string
	}
	offered := func(c *Consumer, _ int64) { c.Pending, c.InFlight, c.Offers, c.Due = 5, 0, true, 0 }
	held := func(c *Consumer, now int64) { c.Pending, c.InFlight, c.Due = 4, 1, now+20_000 }
	acked := func(c *Consumer, now int64) { held(c, now); c.Acked++ }
	with := func(change func(*consume.Settings)) func(*Consumer, int64) {
		return func(c *Consumer, now int64) { offered(c, now); change(c.Settings) }
	}
	drop := func(c *Consumer, _ int64) { c.Dropped += 3 }
	refuse := func(bytes int64) func(*Consumer, int64) {
		return func(c *Consumer, _ int64) { c.Bytes, c.Refusals = bytes, c.Refusals+1 }
	}
	breaker := func(state consume.BreakerState) func(*Consumer, int64) {
		return func(c *Consumer, now int64) {
			offered(c, now)
			c.Settings.Webhook.URL, c.Settings.Template, c.Breaker.State = "u", "t", state
		}
	}
	for name, steps := range map[string][]step{
		"no worker, until one comes":  {{0, offered, ""}, {14, nil, ""}, {15, nil, "consumer_no_worker"}, {600, held, ""}},
		"a worker lost with its node": {{0, held, ""}, {23, nil, ""}, {38, nil, "consumer_no_worker"}},
		"stuck, until an ack":         {{0, held, ""}, {59, held, ""}, {60, held, "consumer_stuck"}, {61, acked, ""}},
		"a long backlog that moves":   {{0, held, ""}, {59, acked, ""}, {118, acked, ""}, {177, held, ""}},
		"long jobs":                   {{0, with(func(s *consume.Settings) { s.AckTimeoutMS = 600_000 }), ""}, {1, held, ""}, {1200, held, ""}, {1201, held, "consumer_stuck"}},
		"delayed messages":            {{0, func(c *Consumer, _ int64) { c.Pending, c.Delayed = 9, 9 }, ""}, {600, nil, ""}},
		"a postponed message":         {{0, func(c *Consumer, now int64) { c.Pending, c.Due = 1, now+day }, ""}, {600, nil, ""}},
		"a device that is away":       {{0, with(func(s *consume.Settings) { s.Exclusive = true }), ""}, {600, drop, ""}},
		"a template's device":         {{0, with(func(s *consume.Settings) { s.Template = "t" }), ""}, {600, drop, ""}},
		"an MQTT session":             {{0, with(func(s *consume.Settings) { s.WhenFull = consume.End }), ""}, {600, drop, ""}},
		"messages that may grow old":  {{0, with(func(s *consume.Settings) { s.MaxAge = 1 }), ""}, {600, nil, ""}, {601, drop, "messages_dropped"}},
		"drops, but not earlier ones": {{0, drop, ""}, {1, drop, "messages_dropped"}, {300, nil, "messages_dropped"}, {301, nil, ""}},
		"dead letters, until purged": {
			{0, nil, ""}, {1, func(c *Consumer, _ int64) { c.DeadLetters = 2 }, "dead_letters"}, {2, func(c *Consumer, _ int64) { c.DeadLetters = 0 }, ""},
		},
		"full, until there is room":    {{0, refuse(gib - 100), "consumer_full"}, {1, func(c *Consumer, _ int64) { c.Bytes = 0 }, ""}},
		"full, and nobody publishes":   {{0, refuse(gib - 100), "consumer_full"}, {60, nil, "consumer_filling"}},
		"one client's oversized batch": {{0, refuse(0), ""}, {1, refuse(gib / 4 * 3), ""}},
		"a breaker, until it closes": {
			{0, breaker(consume.BreakerOpen), "breaker_open"}, {60, breaker(consume.BreakerHalfOpen), "breaker_open"},
			{61, breaker(consume.BreakerStopped), "breaker_open"}, {62, breaker(consume.BreakerBlocked), "breaker_open"}, {600, breaker(consume.BreakerClosed), ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var v surveyor
			c := newConsumer(1, "c")
			for _, step := range steps {
				if step.change != nil {
					step.change(c, start+step.second*1000)
				}
				got := strings.TrimSuffix(outline(t, v.at(step.second, c)), " c")
				if got != step.want {
					t.Errorf("at %d s: got %q, want %q", step.second, got, step.want)
				}
			}
		})
	}
}

func TestManyConsumersGiveOneFindingAndIdleOnesTakeNoMemory(t *testing.T) {
	var all []*Consumer
	for i := range uint64(3000) {
		c := newConsumer(i, fmt.Sprint("a&b ", i))
		c.Acked, c.Pending, c.Offers = i, min(i%3, 1), true
		c.Settings.Exclusive = i%3 == 2
		all = append(all, c)
	}
	var v surveyor
	v.at(0, all...)
	found := v.at(15, all...)
	if len(found) != 1 || found[0].Count != 1000 || found[0].Since != start || !strings.HasPrefix(found[0].Summary, `1,000 consumers have messages waiting and no worker. Among them are "a&b 1", "a&b 4",`) {
		t.Errorf("got %+v", found)
	}
	if len(v.tracks) != 1000 {
		t.Errorf("%d are remembered", len(v.tracks))
	}
	found = v.at(16, all[:15]...)
	if len(found) != 5 || found[0].Link != "#/consumers?name=a%26b+1" || found[0].Since != start || len(v.tracks) != 5 {
		t.Errorf("with few left, got %+v", found)
	}
}

func TestWebhookThatDropsIsNotToldOfWorkersOrThatAllIsKept(t *testing.T) {
	var v surveyor
	c := newConsumer(1, "c")
	c.Settings.Webhook.URL, c.Breaker.State = "u", consume.BreakerOpen
	v.at(0, c)
	c.Dropped = 1
	found := v.at(1, c)
	if outline(t, found) != "messages_dropped c, breaker_open c" || !strings.HasPrefix(found[0].Action, "Check that the endpoint") || !strings.Contains(found[1].Action, "`max_age` allow") {
		t.Errorf("got %+v", found)
	}
}
