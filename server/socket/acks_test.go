package socket

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/wsframe"
)

func ackRequest(ref int, receipt string) string {
	return fmt.Sprintf(`{"op":"ack","ref":%d,"receipt":%q}`, ref, receipt)
}

// expectAnswers reads those to the refs from 1, each "ok", "duplicate" or an error's code.
func (p *peer) expectAnswers(want ...string) {
	p.t.Helper()
	got := make([]string, len(want))
	for range want {
		_, payload := p.next()
		switch f := testkit.Must(testkit.ParseFrame(payload)); {
		case f.Op == "error":
			got[f.Ref-1] = f.Code
		case f.Duplicate:
			got[f.Ref-1] = "duplicate"
		default:
			got[f.Ref-1] = f.Op
		}
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("got %q, want %q", got, want)
	}
}

// holding returns a worker that has n more deliveries, and their receipts.
func holding(t *testing.T, level member.Level, n int) (e *election, receipts []string) {
	e = startElection(t, false)
	e.end()
	testkit.Must(journal.Commit(t.Context(), e.journal, entry.Raise{Level: level}))
	for range n {
		e.worker.send(text(`{"op":"publish","subject":"/busy","data":1}`))
		receipts = append(receipts, e.worker.expect("message").Receipt)
	}
	return e, receipts
}

func madeUpReceipt(consumer uint64) string {
	return string(wire.AppendReceipt(nil, consume.Receipt{Consumer: consumer, Epoch: 1, Seq: 1, Number: 1}))
}

func TestAcksThatArriveTogetherShareAnEntryAndKeepTheirAnswers(t *testing.T) {
	for level, entries := range map[member.Level]int32{member.First: 5, member.Shared: 1} {
		e, receipts := holding(t, level, 3)
		e.worker.send(slices.Concat(
			text(ackRequest(1, receipts[0])), text(`{"op":"ack","receipt":"`+receipts[1]+`"}`), text(ackRequest(2, receipts[1])),
			text(ackRequest(3, madeUpReceipt(1))), text(ackRequest(4, receipts[2])),
			text(ackRequest(5, madeUpReceipt(99))), text(ackRequest(6, madeUpReceipt(99))),
		))
		e.worker.expectAnswers("ok", "duplicate", "not_found", "ok", "forbidden", "forbidden")
		if n := e.journal.verdicts.Load(); n != entries {
			t.Errorf("at level %d, they took %d entries", level, n)
		}
	}
}

func TestAcksWaitForNoFrameAndPassNone(t *testing.T) {
	e, receipts := holding(t, member.Newest, 4)
	last := text(ackRequest(5, receipts[3]))
	e.worker.send(slices.Concat(
		text(ackRequest(1, receipts[0])), text(ackRequest(2, receipts[1])),
		text(`{"op":"extend","ref":3,"receipt":"`+receipts[2]+`"}`), text(ackRequest(4, receipts[2])), last[:len(last)-1],
	))
	e.worker.expectAnswers("ok", "ok", "ok", "ok")
	e.worker.send(last[len(last)-1:])
	if f := e.worker.expect("ok"); f.Ref != 5 || f.Duplicate {
		t.Errorf("got %s", f)
	}
}

func TestAckInABinaryFrameIsRefusedAmongOthers(t *testing.T) {
	for _, at := range []int{0, 1} {
		e, receipts := holding(t, member.Newest, 1)
		frames := [][]byte{text(`{"op":"ack","receipt":"` + receipts[0] + `"}`)}
		e.worker.send(slices.Concat(slices.Insert(frames, at, masked(wsframe.Final|wsframe.Binary, ackRequest(1, receipts[0])))...))
		if f := e.worker.expect("error"); f.Code != "bad_request" {
			t.Errorf("got %s", f)
		}
	}
}
