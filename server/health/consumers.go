package health

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wire"
)

const (
	noWorkerAfter = 15 * time.Second
	stuckAfter    = time.Minute      // or two of the consumer's ack timeouts
	overdueAfter  = 2 * time.Second  // a worker's node would have ended the timeout or the backoff by then
	postponedFor  = 30 * time.Second // a message that waits for longer is not held up
)

// A Consumer is the facts about one.
type Consumer struct {
	consume.Standing
	Breaker consume.Breaker // this node's
}

// Watches reports whether a consumer is judged at all. The queue of a device may fill and drop for as long as
// that is away, and never refuses a publish.
func Watches(s *consume.Settings) bool {
	return !s.ForMQTT() && (s.Template == "" || s.HasSink())
}

// A need is what a consumer's messages wait for.
type need uint8

const (
	needsNothing need = iota
	needsWorker
	needsAck
)

// needOf takes no count of workers, which only a question to every node would give: a worker takes what is offered, and ends what is due.
func needOf(c *Consumer, now int64) need {
	switch {
	case c.Pending-c.Delayed+c.InFlight == 0, c.Settings.HasSink(): // a sink has its breaker
		return needsNothing
	case c.Due != 0 && elapsed(c.Due, now) > overdueAfter, c.InFlight == 0 && (c.Offers || c.Due == 0):
		if c.Settings.Exclusive || c.Settings.MaxAge > 0 { // its worker is expected to be away at times
			return needsNothing
		}
		return needsWorker
	case c.InFlight == 0 && elapsed(now, c.Due) > postponedFor:
		return needsNothing
	default:
		return needsAck
	}
}

// A track is what is remembered of a consumer between two looks. Most have the zero one, which is not kept.
type track struct {
	need                   need
	since                  int64 // that need began, or a message was last acknowledged
	acked                  uint64
	dropped, dead, refused burst
}

func (t track) after(c *Consumer, now int64) track {
	switch need := needOf(c, now); {
	case need == needsNothing:
		t.need, t.since, t.acked = needsNothing, 0, 0
	case need != t.need || c.Acked != t.acked:
		t.need, t.since, t.acked = need, now, c.Acked
	}
	if !c.Settings.Exclusive {
		t.dropped = t.dropped.after(c.Dropped, now, lossesLast)
	}
	t.refused = t.refused.after(c.Refusals, now, refusalsLast)
	t.dead = t.dead.after(c.DeadLetters, now, lossesLast)
	if c.DeadLetters == 0 {
		t.dead = burst{}
	}
	return t
}

// troubles calls found with the kind of each, and since when it holds if that is known.
func (t *track) troubles(c *Consumer, now int64, found func(kind Kind, since int64)) {
	s := c.Settings
	switch {
	case s.WhenFull != consume.Refuse:
	case t.refused.count > 0 && crammed(c):
		found(consumerFull, t.refused.first)
	case c.Bytes >= s.MaxBytes-s.MaxBytes/5:
		found(consumerFilling, 0)
	}
	switch waited := elapsed(t.since, now); {
	case t.need == needsWorker && waited >= noWorkerAfter:
		found(consumerNoWorker, t.since)
	case t.need == needsAck && waited >= max(stuckAfter, elapsed(0, 2*s.AckTimeoutMS)):
		found(consumerStuck, t.since)
	}
	if t.dropped.count > 0 {
		found(messagesDropped, t.dropped.first)
	}
	if t.dead.count > 0 {
		found(deadLetters, t.dead.first)
	}
	if c.Breaker.State != "" && c.Breaker.State != consume.BreakerClosed {
		found(breakerOpen, 0)
	}
}

// crammed reports whether a consumer would refuse anyone. Otherwise one client has sent it too much at once.
func crammed(c *Consumer) bool {
	const ordinaryMessage = 4 << 10
	limit := c.Settings.MaxBytes
	return limit-c.Bytes <= min(max(limit/10, ordinaryMessage), limit/2)
}

// advice has, for each kind, what is said of many consumers, and what to do.
var advice = map[Kind]struct{ ofMany, action string }{
	consumerFull:     {"are full, so publishes to their subjects are refused", makeRoom},
	consumerFilling:  {"are nearly full, and will then make publishes fail", makeRoom},
	consumerNoWorker: {"have messages waiting and no worker", "Start a worker. If the consumer is no longer needed, remove it with `tidegate consumer delete`."},
	consumerStuck:    {"have workers that acknowledge nothing", "Look at the workers' logs, and at the attempts and errors in `tidegate consumer pending`."},
	messagesDropped:  {"have dropped messages", "See why their workers, webhooks or brokers do not keep up" + keepLonger},
	deadLetters:      {"have new dead letters", "See why with `tidegate consumer dead-letters`. Once the cause is gone, `redrive` or `purge` them."},
	breakerOpen:      {"cannot deliver to their webhooks or brokers", "Check the endpoint or the broker. Delivery resumes by itself. " + messagesWait},
}

const (
	makeRoom     = "Start a worker or mend its webhook or broker, purge the consumer's dead letters, raise its `max_bytes`, or set its `when_full` to `drop`."
	keepLonger   = ", or raise the consumer's `max_bytes` or `max_age`. What was dropped does not come back."
	messagesWait = "The messages wait, as far as the consumer's `max_bytes` and `max_age` allow."
)

func (t *track) describe(kind Kind, c *Consumer) wire.Finding {
	s := c.Settings
	f := wire.Finding{Name: s.Name, Action: advice[kind].action, Link: consumerPage(s.Name)}
	messages := func(n uint64) string { return count(n, "message", "messages") }
	var what string
	switch kind {
	case consumerFull:
		what = fmt.Sprintf("is full, so publishes to its subjects are refused: it holds %s of %s", size(c.Bytes), size(s.MaxBytes))
	case consumerFilling:
		what = fmt.Sprintf("is %.0f%% full. When it is full, publishes to its subjects are refused", percent(c.Bytes, s.MaxBytes))
	case consumerNoWorker:
		what = fmt.Sprintf("has %s waiting and no worker", messages(c.Pending-c.Delayed+c.InFlight))
	case consumerStuck:
		what = fmt.Sprintf("has %s waiting, and its workers acknowledge none", messages(c.Pending-c.Delayed+c.InFlight))
	case messagesDropped:
		what = fmt.Sprintf("has dropped %s, for lack of room or for age", messages(t.dropped.count))
		f.Action = "Start more workers" + keepLonger
		if s.HasSink() {
			f.Action = "Check that the endpoint or the broker takes messages fast enough" + keepLonger
		}
	case deadLetters:
		what = fmt.Sprintf("has given up on %s, kept as dead letters", messages(t.dead.count))
	case breakerOpen:
		what, f.Detail = "cannot deliver to its webhook", c.Breaker.LastError
		if s.Bridge.Name != "" {
			what = fmt.Sprintf("cannot deliver to the bridge %q", s.Bridge.Name)
		}
		switch c.Breaker.State {
		case consume.BreakerStopped:
			what, f.Action = what+", and has stopped trying", "The endpoint has said that it is gone. Give the consumer another, or run `tidegate consumer resume`."
		case consume.BreakerBlocked:
			what, f.Action = what+", which the settings do not allow", "Change the consumer, or the node's `webhooks` or `bridges` settings. "+messagesWait
		}
	}
	f.Summary = fmt.Sprintf("The consumer %q %s.", s.Name, what)
	return f
}

// listedConsumers is how many may have findings of one kind, before one finding stands for all.
const listedConsumers = 5

// A tally is the consumers that have one kind of trouble.
type tally struct {
	count int
	since int64 // the earliest, or zero
	first findings
}

// A survey is one look at all consumers.
type survey struct {
	now           int64
	before, after map[uint64]track // by id; before is nil at a node's first survey
	tallies       map[Kind]*tally
}

func newSurvey(before map[uint64]track, now int64) *survey {
	return &survey{now: now, before: before, after: make(map[uint64]track, len(before)), tallies: map[Kind]*tally{}}
}

func (s *survey) add(c *Consumer) {
	t := s.before[c.ID]
	if s.before == nil { // nobody knows when these were lost
		t.dropped.total, t.dead.total = c.Dropped, c.DeadLetters
	}
	t = t.after(c, s.now)
	if t != (track{}) {
		s.after[c.ID] = t
	}
	t.troubles(c, s.now, func(kind Kind, since int64) {
		all := s.tallies[kind]
		if all == nil {
			all = &tally{since: since}
			s.tallies[kind] = all
		}
		all.count, all.since = all.count+1, min(all.since, since)
		if all.count <= listedConsumers {
			f := t.describe(kind, c)
			f.Since = since
			all.first.add(kind, f)
		}
	})
}

// findings returns those about the node's own breakers, and those that any node would make.
func (s *survey) findings() (own, shared findings) {
	for kind, all := range s.tallies {
		if kind == breakerOpen {
			own = all.findings(kind)
		} else {
			shared = append(shared, all.findings(kind)...)
		}
	}
	return own, shared
}

func (all *tally) findings(kind Kind) (found findings) {
	if all.count <= listedConsumers {
		return all.first
	}
	var names []string
	var detail string
	for _, f := range all.first {
		names, detail = append(names, fmt.Sprintf("%q", f.Name)), cmp.Or(detail, f.Detail)
	}
	found.add(kind, wire.Finding{
		Count: all.count, Since: all.since, Detail: detail, Action: advice[kind].action, Link: consumersPage,
		Summary: fmt.Sprintf("%s %s. Among them are %s.", count(uint64(all.count), "consumer", "consumers"), advice[kind].ofMany, strings.Join(names, ", ")),
	})
	return found
}
