package netio

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/push"
)

func TestMoreWritersMakeNoMoreWritesUntilARoundIsLong(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		writers     int
		work, round time.Duration // of all writers together, and with its rests
	}{
		{1, 8 * ms, 14 * ms}, {2, 8 * ms, 14 * ms}, {8, 8 * ms, 14 * ms},
		{1, 80 * ms, 140 * ms}, {2, 80 * ms, 70 * ms}, {8, 80 * ms, longRound}, {80, 80 * ms, longRound},
	} {
		each := c.work / time.Duration(c.writers)
		slice := ms + effort{took: ms, whole: each}.rest(c.writers)
		if round := slice * (each / ms); (round - c.round).Abs() > time.Microsecond {
			t.Errorf("%d writers share %v of work: a round takes %v, want %v", c.writers, c.work, round, c.round)
		}
	}
}

func TestOnlyMessagesOfAReaderThatKeepsUpWaitForARound(t *testing.T) {
	var g gathering
	for i, step := range []struct {
		status          push.Status
		messages, waits bool
	}{
		{push.Idle, false, false},
		{push.Idle, true, true},
		{push.Ready, true, true},
		{push.Ready, true, false},
		{push.Ready, true, false},
		{push.Idle, true, true},
		{push.Ready, true, true},
	} {
		g.note(7, step.status, step.messages)
		if waits := g.since == 7; waits != step.waits {
			t.Errorf("after write %d: waits is %v", i, waits)
		}
	}
}
