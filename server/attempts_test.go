package server

import (
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

// counting returns n messages whose data counts from zero.
func counting(name string, n int) (batch []obj) {
	for i := range n {
		batch = append(batch, obj{"subject": name, "data": i})
	}
	return batch
}

func TestOnlyTheJobThatKillsItsWorkerDies(t *testing.T) {
	const jobs = 50
	n := startNode(t)
	n.Define("c", "/jobs", obj{"backoff": noBackoff})
	n.Batch(counting("/jobs", jobs)...)

	for crashes, done := 0, 0; done < jobs-1 || crashes < 6; crashes++ { // once in company, and five times alone
		worker := n.Worker("c", nil)
		for done < jobs-1 || crashes < 6 {
			f := worker.Next()
			if string(f.Data) == "0" {
				break
			}
			worker.Send(verdict("ack", f, obj{"ref": 1}))
			worker.Expect("ok")
			done++
		}
		worker.Cut()
	}
	n.AwaitCounts("c", counts{DeadLetters: 1, Acked: jobs - 1})
	n.wantDeadLetters("c", "0 max_attempts after 5: the worker went away")
}

func TestFlakyLinkMakesNoDeadLetterOfACommand(t *testing.T) {
	n := startNode(t)
	n.Define("van", "/commands", obj{"exclusive": true, "backoff": noBackoff})
	n.Publish("/commands", 1)
	for attempt := 1; attempt < 12; attempt++ {
		link := n.Worker("van", nil)
		consumed(t, link, 1, attempt)
		if attempt%2 == 0 { // the others stay half open
			link.Cut()
		}
	}
	n.AwaitCounts("van", counts{InFlight: 1})
}

func TestPostponedJobSpendsNoAttemptAndHoldsUpNoOther(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"max_attempts": 1, "max_in_flight": 1, "backoff": anHour})
	n.Publish("/a", 1)
	worker := n.Worker("c", nil)
	for range 3 {
		worker.Send(verdict("postpone", consumed(t, worker, 1, 1), obj{"delay_ms": 1}))
	}
	last, month := consumed(t, worker, 1, 1), 30*24*time.Hour
	if answer := n.confirm("postpone", last, nil); answer.Code != "bad_request" {
		t.Errorf("without a delay it got %s", answer)
	}
	n.confirm("postpone", last, obj{"delay_ms": month.Milliseconds()})
	n.Publish("/a", 2)
	consumed(t, worker, 2, 1)

	waits := func(p testkit.Pending) bool {
		return p.State == "waiting" && p.Attempts == 0 && time.Until(time.UnixMilli(p.Until)) > month-time.Hour
	}
	if pending := n.Pending("c"); !slices.ContainsFunc(pending, waits) {
		t.Errorf("pending: %+v", pending)
	}
}
