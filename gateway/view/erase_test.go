package view

import (
	"testing"
	"testing/synctest"
	"time"

	journal "github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

func (n *node) erase(name subject.Subject) {
	n.publish(journal.Item{Message: message.Message{Subject: name, Deleted: true, Retained: true}})
	n.Erase(subject.Set{subject.Pattern(name)})
}

func TestSlowViewerIsNotSentARowThatHasBeenErased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 1<<30)
		n.fill(2)
		resting := windowOf(`{}`, 0, 5, "n")
		resting.Conflate = time.Minute
		slow, rested := n.open(windowOf(`{}`, 0, 5, "n")), n.open(resting)
		slow.wantRows(t, 2, 0, 1)
		n.publish(value(2, `{"n":2}`))
		pass(2 * minPeriod)
		n.erase("/rows/2")
		n.erase("/rows/1")
		pass(2 * minPeriod)
		slow.wantRows(t, 1, 0)
		rested.wantRows(t, 1, 0)
		if slow.wholes != 2 || rested.wholes != 1 {
			t.Errorf("the viewers were sent %d and %d rows, want 2 and 1", slow.wholes, rested.wholes)
		}
	})
}

func TestViewerInTheMiddleOfAResultIsEndedOnlyIfTheRestHasAnErasedRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 1<<30)
		n.fill(200)
		past, before := n.open(windowOf(`{}`, 0, 200, "n")), n.open(windowOf(`{}`, 0, 200, "-n"))
		synctest.Wait()
		past.read()
		before.read()
		n.erase("/rows/0")
		if past.readAll().Total != 199 || past.failure != "" || before.readAll().failure != "unavailable" || before.wholes == 200 {
			t.Errorf("one has %d rows and the error %q, and the other %q", past.Total, past.failure, before.failure)
		}
	})
}
