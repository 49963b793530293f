package gateway

import (
	"fmt"
	"maps"
	"slices"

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
	group := group{batch: g.store.Begin(), before: &g.snapshots, latest: map[subject.Subject]*message.Message{}}
	outcomes := make([]entry.Outcome, len(entries))
	for i, e := range entries {
		switch e := e.(type) {
		case entry.Publish:
			outcomes[i] = group.publish(e)
		case entry.Barrier:
		case entry.Place:
			group.batch.SetPlace(e)
		case entry.Trim:
			group.batch.Trim(e.Through)
		case entry.TrimSubjects:
			for _, name := range slices.Sorted(maps.Keys(e.Through)) {
				group.batch.TrimSubject(name, e.Through[name])
			}
		case entry.ForgetKeys:
			group.batch.ForgetKeys(e.Time, e.Limit)
		default:
			return nil, fmt.Errorf("apply: unknown entry %T", e)
		}
	}
	for _, m := range group.latest {
		group.batch.SetSnapshot(m)
	}
	state, err := group.batch.Commit()
	if err != nil {
		return nil, err
	}
	g.deliver(state, group.items)
	return outcomes, nil
}

// spareTrims bounds how far one entry works off a backlog after a count limit was lowered.
// Like all else in apply, it must be the same on every node.
const spareTrims = 2048

// A group is the entries of one batch, part way through.
type group struct {
	batch  *history.Batch
	before *snapshot.Store
	latest map[subject.Subject]*message.Message // the last retained message of each subject touched
	spare  uint64                               // how many more messages this entry may trim
	items  []*item                              // to deliver once the batch is committed
}

// publish judges every item before it changes anything, so that a batch takes effect whole or not at all.
func (g *group) publish(e entry.Publish) entry.Outcome {
	keys, err := g.lookUpKeys(e)
	if err != nil {
		return entry.Outcome{Err: err}
	}
	now := g.batch.Stamp(e.Time)
	g.spare = spareTrims
	results := make([]protocol.Result, len(e.Items))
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
	return entry.Outcome{Results: results}
}

// add publishes one item and returns its seq.
func (g *group) add(it *entry.Item, now int64) uint64 {
	m := it.Message
	m.Time = now
	if it.Guaranteed {
		g.spare = g.batch.Append(&m, it.MaxMessages, g.spare)
	}
	if m.Retained {
		g.latest[m.Subject] = &m
	}
	encoded := protocol.Encode(&m, protocol.Cursor{Epoch: g.batch.State().Epoch()})
	g.items = append(g.items, &item{Version: snapshot.Version{Encoded: encoded}, retained: m.Retained})
	return m.Seq
}

func (g *group) hasSnapshotBefore(name subject.Subject, time int64) bool {
	if m, ok := g.latest[name]; ok {
		return !m.Deleted && m.Time < time
	}
	v := g.before.Get(name)
	return v != nil && v.Time < time
}
