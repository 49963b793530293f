package bridge

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/push"
)

// play runs steps such as "a" (the send of the message a begins), "a+" (it succeeds), "a-" (it fails with
// the given fault), "a!" (the endpoint is down) and "a=" (it is an echo). It returns the messages that die.
func play(script string, fault Fault) (dead string) {
	b, settings, sent := newBreaker(), &consume.Settings{MaxAttempts: 1}, map[byte]result{}
	for step := range strings.FieldsSeq(script) {
		r, begun := sent[step[0]]
		if !begun {
			if b.state == consume.BreakerOpen {
				b.enter(consume.BreakerHalfOpen)
			}
			d := &push.Delivery{Attempt: 1}
			d.Seq = uint64(step[0])
			r, _ = b.admit(d)
			sent[step[0]] = r
		}
		if len(step) == 1 {
			continue
		}
		delete(sent, step[0])
		failed := errors.New("failed")
		r.err = map[byte]error{'-': &Failure{Err: failed, Fault: fault}, '!': &Failure{Err: failed, Fault: Down}, '=': ErrEcho}[step[1]]
		if b.judge(r, settings, time.Now()).Verdict == consume.Nack {
			dead += step[:1]
		}
	}
	return dead
}

func TestOnlyAMessageThatFailsWhileOthersSucceedDies(t *testing.T) {
	for _, c := range []struct{ name, script, unclear, unable string }{
		{"an outage with one message", "x+ a- a- a- a- a- a- a-", "", ""},
		{"an outage that begins among sends", "a b x a- b- x+ b- a- b- a-", "", ""},
		{"an endpoint that comes back broken", "a! a! a- a- a-", "", ""},
		{"an echo during an outage", "a- x= a- y= a-", "", ""},
		{"two outages", "a- b- a- a+ b! b- b-", "", ""},
		{"a later message gets through", "a- x+ a-", "a", "a"},
		{"a probe gets through", "a- a- a- x+ a-", "a", "a"},
		{"one beside it gets through", "x a a- x+ a-", "a", ""},
		{"one beside it gets through slowly", "x a a- a- x+ a-", "a", ""},
		{"some fail and some do not", "a- b- x+ a- b-", "ab", ""},
	} {
		if unclear, unable := play(c.script, Unclear), play(c.script, Unable); unclear != c.unclear || unable != c.unable {
			t.Errorf("%s: %q and %q die, want %q and %q", c.name, unclear, unable, c.unclear, c.unable)
		}
	}
}

func TestLongOutageDoesNotHoldItsOnlySubjectBackAfterwards(t *testing.T) {
	b, settings := newBreaker(), &consume.Settings{Backoff: consume.Backoff{InitialMS: 1000, MaxMS: 60_000}}
	for now, probes := time.Now(), 0; probes < 10_000; now, probes = b.probeAt, probes+1 {
		r, _ := b.admit(&push.Delivery{Attempt: 1})
		r.err = &Failure{Err: errors.New("failed"), Fault: Down}
		if a := b.judge(r, settings, now); a.Verdict != consume.Return || a.DelayMS > 2*longestPause.Milliseconds() {
			t.Fatalf("after %d probes the verdict is %+v", probes, a)
		}
		b.enter(consume.BreakerHalfOpen)
	}
}
