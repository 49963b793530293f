package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/erasure"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
)

// A group is the entries of one batch, part way through.
type group struct {
	*Machine
	batch  *history.Batch
	commit Commit
	spare  uint64 // how many more messages this entry may trim
	values values
	owners owners

	retains bool // it has set a retained message
}

func (m *Machine) begin() *group {
	g := &group{Machine: m, batch: m.store.Begin()}
	g.values = values{latest: m.Latest, batch: g.batch, commit: &g.commit}
	g.owners = owners{presenceTable: &m.present, batch: g.batch}
	return g
}

// apply adds one entry to the batch. An entry that is refused says so in its outcome;
// an error means that this node cannot go on.
func (g *group) apply(e entry.Entry) (outcome entry.Outcome, err error) {
	switch e := e.(type) {
	case entry.Publish:
		outcome = g.publish(e)
	case entry.Barrier:
	case entry.FromPeer:
		g.commit.FromPeer = true
	case entry.Place:
		g.batch.SetPlace(e)
	case entry.Trim:
		g.batch.Trim(e.Through)
	case entry.TrimSubjects:
		for _, name := range slices.Sorted(maps.Keys(e.Through)) {
			g.batch.TrimSubject(name, e.Through[name])
		}
		outcome.Unfinished = g.batch.Release1.CopyBudgetSpent()
	case entry.TrimMessages:
		outcome.Changed = g.batch.TrimMessages(e.Seqs, e.MaxBytes)
	case entry.FoldMarks:
		for _, fold := range e.Folds {
			g.batch.FoldMarks(fold)
		}
	case entry.ForgetKeys:
		g.batch.ForgetKeys(e.Time, e.Limit)
	case entry.ForgetSnapshots:
		g.forgetSnapshots(e)
	case entry.Remove:
		outcome = g.remove(e)
	case entry.MQTTExchange, entry.MQTTShare, entry.MQTTOverflow:
		outcome = g.MQTTQueues().Apply(g.batch, e)
	case entry.Define, entry.Hold, entry.Join, entry.Leave, entry.Acks, entry.DeadLetterAction,
		entry.Tidy, entry.ForgetReports, entry.ForgetSuperseded:
		outcome = g.consumers.Apply(e, false)
	case entry.Claim:
		outcome = g.consumers.Apply(e, g.Local(e))
	case entry.Settle:
		outcome = g.settle(e)
	case entry.Lease:
		outcome = g.lease(e)
	case entry.Ingest:
		outcome = g.ingest(e)
	case entry.Revoke:
		g.revoke(e)
	case entry.Recheck:
		g.commit.Rechecks = append(g.commit.Rechecks, e)
	case entry.Presence:
		outcome = (&presenceUpdate{group: g}).apply(e)
	case entry.MQTTConnect, entry.MQTTDisconnect, entry.MQTTChange, entry.MQTTRetained, entry.MQTTPublish, entry.MQTTRelease, entry.MQTTSweep:
		outcome = g.sessions.Apply(forSessions{g}, e)
	case entry.ForgetRequests:
		for _, r := range e.Requests {
			g.batch.ForgetRequest(r)
		}
	case entry.Erase:
		outcome = g.erase(e)
	case entry.EraseStep:
		g.eraseStep(e)
	case entry.Rewritten:
		erasure.NoteRewritten(g.batch, e)
	case entry.ResumeRetention:
		g.batch.SetPause(history.Pause{})
	case entry.Enrol:
		g.enrol(e)
	case entry.Raise:
		err = g.raise(e)
	default:
		err = fmt.Errorf("apply: unknown entry %T", e)
	}
	return outcome, err
}
