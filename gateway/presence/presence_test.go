package presence

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A scripted reporter has a journal that gives each report the outcome that the test has set.
type scripted struct {
	*Reporter
	t       *testing.T
	shared  bool
	outcome entry.Outcome
	last    *entry.Presence
}

func newScripted(t *testing.T) *scripted {
	s := &scripted{t: t, shared: true}
	s.Reporter = NewReporter(appender{s: s}, Options{Shared: func() bool { return s.shared }})
	s.Expect(message.Never)
	return s
}

type appender struct {
	journal.Journal
	s *scripted
}

func (a appender) Append(_ context.Context, e entry.Entry, done func(entry.Outcome)) error {
	a.s.last = new(e.(entry.Presence))
	done(a.s.outcome)
	return nil
}

// want takes a step, and checks its report.
func (s *scripted) want(outcome entry.Outcome, want string) {
	s.t.Helper()
	s.outcome, s.last = outcome, nil
	_, _ = s.report(s.t.Context(), false)
	got := "nothing"
	if e := s.last; e != nil {
		got = fmt.Sprintf("first=%t last=%t %v %v", e.First, e.Last, e.Watchers, e.Ended)
	}
	if got != want {
		s.t.Fatalf("got %s, want %s", got, want)
	}
}

func TestNodeThatHoldsNothingKeepsNoLease(t *testing.T) {
	s := newScripted(t)
	s.want(entry.Outcome{}, "nothing")
	s.Expect(1)
	s.want(entry.Outcome{}, "first=true last=true map[] []")
	s.Expect(message.Never)

	s.EndOwner(testkit.Must(s.AddOwner(t.Context(), 0, 1, nil)))
	s.want(entry.Outcome{Changed: 1}, "first=false last=false map[] [1]")
	s.lease.renewAt = 0
	s.want(entry.Outcome{}, "first=false last=true map[] []")
	s.want(entry.Outcome{}, "nothing")
}

func TestReportIsRepeatedUntilItIsKnownToBeDone(t *testing.T) {
	s := newScripted(t)
	var lost error
	s.EndOwner(testkit.Must(s.AddOwner(t.Context(), 0, 1, nil)))
	stays := testkit.Must(s.AddOwner(t.Context(), 0, 1, func(cause error) { lost = cause }))
	s.Watch([]subject.Subject{"/a"}, 1)
	s.want(entry.Outcome{Err: journal.ErrStopped}, "first=false last=false map[/a:1] [1]")
	s.want(entry.Outcome{}, "first=false last=false map[/a:1] [1]")
	if lost != nil {
		t.Fatal("an unknown outcome has cost the lease")
	}

	s.want(entry.Outcome{Err: state.ErrForgotten}, "first=false last=false map[] [1]")
	if !errors.Is(lost, state.ErrOwnerLost) {
		t.Fatalf("the owner was told %v", lost)
	}
	s.EndOwner(stays)
	s.want(entry.Outcome{}, "first=true last=false map[/a:1] []")
}

func TestWatchersWaitForTheSharedLevel(t *testing.T) {
	s := newScripted(t)
	s.shared = false
	s.Watch([]subject.Subject{"/a"}, 1)
	s.want(entry.Outcome{}, "nothing")
	s.shared = true
	s.want(entry.Outcome{}, "first=true last=false map[/a:1] []")
}

func TestLeaseRunsOutOnlyWhileTheJournalWorks(t *testing.T) {
	const due = 1_000_000
	s := newScripted(t)
	s.Expect(due)
	for _, step := range []struct {
		made, applied int64 // from due
		want          string
	}{
		{-3100, 0, "nothing"},
		{-3000, -3000, "lenient"},
		{-1000, -1000, "lenient"},
		{0, 9000, "strict"}, // an election holds it up, and it judges only the time before that
		{9000, 9000, "lenient"},
		{11_900, 11_900, "lenient"},
		{12_000, 12_000, "strict"},
		{15_100, 15_100, "lenient"}, // this node was paused
	} {
		got := "nothing"
		e, needed := s.next(due+step.made, true, false)
		if needed {
			s.confirm(e, 0, due+step.applied)
			got = map[bool]string{true: "lenient", false: "strict"}[e.Lenient]
		}
		if got != step.want {
			t.Errorf("%d ms after a lease is due: got %s, want %s", step.made, got, step.want)
		}
	}
}
