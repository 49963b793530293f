package fanout

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

func TestStandingTellsWhatASubscriptionIsOwed(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.TailBytes = config.MiB
	n := newNode(cfg)
	defer n.store.Close()
	r := subscribe(n, push.Subscribe{Patterns: subject.Set{"/a"}})
	want := func(text string) {
		t.Helper()
		var s push.Standing
		r.Describe(&s)
		if got := fmt.Sprintf("%s %d %s", s.State, s.Lag, s.LagBound); got != text {
			t.Errorf("it stands at %q, want %q", got, text)
		}
	}
	want("catching_up 0 ")
	r.drainAll()
	want("live 0 ")
	publish(n, "/a", "/b", "/a")
	want("live 2 ")
	publish(n, slices.Repeat([]subject.Subject{"/a"}, countedLag)...)
	want("live 1000 at_least")
	publish(n, slices.Repeat([]subject.Subject{"/a", "/b"}, 3000)...)
	want("behind 7003 at_most")
	r.Drain(&r.out)
	want("behind 7003 at_most")
}
