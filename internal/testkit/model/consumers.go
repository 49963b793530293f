package model

import (
	"net/http"
	"testing"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A run has two consumers: one that is worked on throughout, and one whose workers come
// only at the end, when retention has taken most of its messages from history.
var consumerPatterns = map[string]subject.Set{"busy": {"/*/1"}, "absent": {"/a/*", "/*/1", "/**"}}

func (r *run) defineConsumers() {
	for name, patterns := range consumerPatterns {
		testkit.API{T: r.t, URL: r.target.URL(0), Token: r.target.AdminToken()}.OK(http.MethodPut, testkit.ConsumerPath(name), testkit.JSON{
			"subjects": patterns, "ordered": name == "busy", "by_priority": name == "absent",
			"ack_timeout_ms": 1000, "max_attempts": 1000, "backoff": testkit.JSON{"initial_ms": 1, "max_ms": 20},
		})
	}
}

func (r *run) startShift(name string, seed uint64) *Shift {
	return StartShift(r.t, Job{Consumer: name, Token: r.target.AdminToken(), URL: r.target.URL, Ordered: name == "busy", Mishaps: 5}, 3, seed)
}

// checkConsumed checks that each consumer had exactly its guaranteed messages acknowledged.
func (r *run) checkConsumed(t *testing.T, shifts ...*Shift) {
	for _, shift := range shifts {
		pattern, want := consumerPatterns[shift.job.Consumer], 0
		for _, e := range r.ledger.bySeq {
			if pattern.Match(e.subject) {
				want++
			}
		}
		for _, f := range shift.Finish(t, r.api(r.target.AdminToken()), testkit.Counts{Acked: want}) {
			if err := r.ledger.confirm(f); err != nil || !pattern.Match(subject.Subject(f.Subject)) {
				t.Fatalf("the consumer on %s got %s: %v", pattern, f, err)
			}
		}
	}
}
