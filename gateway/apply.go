package gateway

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// apply is the gateway's [Apply]: one batch is written and, if it must be, synced, and only
// then does any reader or publisher learn of it. The state that results depends on the
// entries and the state before, never on a clock, a random source or a setting.
func (g *Gateway) apply(entries []entry.Entry) ([]entry.Outcome, error) {
	// Only this goroutine writes the snapshots, so it reads them without the lock.
	began := time.Now()
	group := &group{batch: g.store.Begin(), before: &g.snapshots, tables: g.tables}
	if len(g.roster.byID) > 0 {
		group.batch.Rescue = group.rescue
	}
	outcomes := make([]entry.Outcome, len(entries))
	for i, e := range entries {
		switch e := e.(type) {
		case entry.Publish:
			outcomes[i] = group.publish(e)
		case entry.Barrier:
		case entry.FromPeer:
			group.fromPeer = true
		case entry.Place:
			group.batch.SetPlace(e)
		case entry.Trim:
			group.batch.Trim(e.Through)
		case entry.TrimSubjects:
			for _, name := range slices.Sorted(maps.Keys(e.Through)) {
				group.batch.TrimSubject(name, e.Through[name])
			}
			outcomes[i].Unfinished = group.batch.Crowded()
		case entry.ForgetKeys:
			group.batch.ForgetKeys(e.Time, e.Limit)
		case entry.ForgetSnapshots:
			group.forgetSnapshots(e)
		case entry.Define:
			outcomes[i].Err = group.define(e)
		case entry.Remove:
			outcomes[i].Err = group.remove(e)
		case entry.Hold:
			outcomes[i].Err = group.hold(e)
		case entry.Join:
			outcomes[i].Err = group.join(e)
		case entry.Leave:
			outcomes[i].Err = group.change(e.Consumer, func(c *consumer.Consumer) { c.Leave(e.Time, e.Worker) })
		case entry.Claim:
			outcomes[i].Err = group.claim(e, g.dispatcher.local(e))
		case entry.Settle:
			outcomes[i] = group.settle(e)
		case entry.Revisit:
			outcomes[i] = group.revisit(e)
		case entry.Lease:
			outcomes[i] = group.lease(e)
		case entry.Ingest:
			outcomes[i] = group.ingest(e)
		case entry.Revoke:
			group.revoke(e)
		case entry.Presence:
			outcomes[i] = group.presence(e)
		case entry.ForgetRequests:
			for _, r := range e.Requests {
				group.batch.ForgetRequest(r)
			}
		case entry.ResumeRetention:
			group.batch.SetPause(history.Pause{})
		case entry.Enrol:
			group.enrol(e)
		case entry.Raise:
			if err := group.raise(e); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("apply: unknown entry %T", e)
		}
	}
	group.storeProgress()
	state, err := group.batch.Commit()
	if err != nil {
		return nil, err
	}
	g.Counters.Commit.Observe(time.Since(began).Seconds())
	g.countsPaused.Store(state.HistoryPaused())
	if group.membersChanged {
		g.adoptPolicy(state.Members)
	}
	if !group.fromPeer {
		g.Counters.countApplied(group)
	}
	g.deliver(state, group.items)
	if len(group.touched) > 0 {
		g.dispatcher.show(g.roster, group.touched, group.handouts)
	}
	return outcomes, nil
}

// spareTrims bounds how far one entry works off a backlog after a count limit was lowered.
// Like all else in apply, it must be the same on every node.
const spareTrims = 2048

// A group is the entries of one batch, part way through.
type group struct {
	batch  *history.Batch
	before *snapshot.Store
	spare  uint64  // how many more messages this entry may trim
	items  []*item // to deliver once the batch is committed

	latest map[subject.Subject]*item // the last retained one of each subject, among items[:looked]
	looked int

	*tables
	touched  map[uint64]struct{} // the ids of the consumers that it has changed
	handouts []handout

	membersChanged bool
	fromPeer       bool
	dropped        uint64 // messages that consumers had no room for
	ingested       []ingested
}

// publish judges every item before it changes anything, so that a batch takes effect whole or not at all.
func (g *group) publish(e entry.Publish) entry.Outcome {
	keys, err := g.judgePublish(e)
	if err != nil {
		return entry.Outcome{Err: err}
	}
	return entry.Outcome{Results: g.publishJudged(e, keys)}
}

// judgePublish returns the use of each key in e, or the reason why e must fail. It changes nothing.
func (g *group) judgePublish(e entry.Publish) (map[entry.Digest]*keyUse, error) {
	keys, err := g.lookUpKeys(e)
	if err != nil {
		return nil, err
	}
	return keys, refuseExpired(e, keys)
}

func (g *group) publishJudged(e entry.Publish, keys map[entry.Digest]*keyUse) []protocol.Result {
	now := g.batch.Stamp(e.Time)
	g.spare = spareTrims
	results := make([]protocol.Result, len(e.Items))
	g.items = slices.Grow(g.items, len(e.Items))
	for i := range e.Items {
		it := &e.Items[i]
		var seq uint64
		var duplicate bool
		switch {
		case it.IfSnapshotBefore != 0 && !g.hasSnapshotBefore(it.Message.Subject, it.IfSnapshotBefore):
		case it.Key == nil:
			seq = g.add(it, now)
		default:
			key := keys[it.Key.ID]
			if duplicate = key.live; !duplicate {
				key.renew(g.batch, it.Key, g.add(it, now), e.Time)
			}
			seq = key.Seq
		}
		results[i] = protocol.Result{Subject: it.Message.Subject, QoS: message.QoSOf(seq), Seq: seq, Duplicate: duplicate}
	}
	return results
}

// add publishes one item and returns its seq.
func (g *group) add(it *entry.Item, now int64) uint64 {
	m := it.Message
	m.Time = now
	if it.Guaranteed {
		g.spare = g.batch.Append(&m, it.MaxMessages, g.spare)
		g.offer(&m)
	}
	if m.Retained {
		g.batch.SetSnapshot(&m)
	}
	if m.ReplyTo != "" {
		g.batch.AddRequest(&m)
	}
	encoded := protocol.Encode(&m, protocol.Cursor{Epoch: g.batch.State().Epoch()})
	g.items = append(g.items, &item{Version: snapshot.Version{Encoded: encoded}, retained: m.Retained})
	return m.Seq
}

func (g *group) hasSnapshotBefore(name subject.Subject, bound int64) bool {
	time, _, ok := g.snapshot(name)
	return ok && time < bound
}

// snapshot returns the times of a subject's snapshot, as the group has left it so far.
func (g *group) snapshot(name subject.Subject) (time, expiresAt int64, ok bool) {
	if g.latest == nil {
		g.latest = make(map[subject.Subject]*item)
	}
	for ; g.looked < len(g.items); g.looked++ {
		if it := g.items[g.looked]; it.retained {
			g.latest[it.Subject] = it
		}
	}
	if m, ok := g.latest[name]; ok {
		return m.Time, m.ExpiresAt, !m.Deleted
	}
	if v := g.before.Get(name); v != nil {
		return v.Time, v.ExpiresAt, true
	}
	return 0, 0, false
}
