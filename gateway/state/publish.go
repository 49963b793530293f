package state

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
)

// spareTrims bounds how far one entry works off a backlog after a count limit was lowered.
// Like all else in apply, it must be the same on every node.
const spareTrims = 2048

// publish judges every item before it changes anything, so that a batch takes effect whole or not at all.
func (g *group) publish(e entry.Publish) entry.Outcome {
	keys, err := g.judgePublish(e)
	if err != nil {
		return entry.Outcome{Err: err}
	}
	return entry.Outcome{Results: g.publishJudged(e, keys)}
}

// countItems returns how many messages the plain publishes among some entries have.
func countItems(entries []entry.Entry) (n int) {
	for _, e := range entries {
		if publish, ok := e.(entry.Publish); ok {
			n += len(publish.Items)
		}
	}
	return n
}

// judgePublish returns the use of each key in e, or the reason why e must fail. It changes nothing that an erasure would not.
func (g *group) judgePublish(e entry.Publish) (map[entry.Digest]*keyUse, error) {
	for i := range e.Items {
		g.clearCondemned(e.Items[i].Message.Subject)
	}
	keys, err := g.lookUpKeys(e)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(g.owners.check(e, keys), refuseExpired(e, keys), g.values.check(e, keys)); err != nil || e.MaxKeys == entry.PastLimits {
		return keys, err
	}
	return keys, g.consumers.CheckRoom(e.Items, func(it *entry.Item) bool {
		name := it.Message.Subject
		own := it.IfSnapshotBefore != 0 || name.Reserved() && !grant.InInbox(name)
		return own || !it.Guaranteed || it.Key != nil && keys[it.Key.ID].live
	})
}

func (g *group) publishJudged(e entry.Publish, keys map[entry.Digest]*keyUse) []message.Result {
	now := g.batch.Stamp(e.Time)
	g.spare = spareTrims
	g.consumers.GatherOffers(true)
	defer g.consumers.GatherOffers(false)
	results := make([]message.Result, len(e.Items))
	g.commit.Messages = slices.Grow(g.commit.Messages, len(e.Items))
	for i := range e.Items {
		it := &e.Items[i]
		var key *keyUse
		if it.Key != nil {
			key = keys[it.Key.ID]
		}
		var seq uint64
		duplicate := key != nil && key.live
		switch {
		case it.IfSnapshotBefore != 0 && !g.values.hasBefore(it.Message.Subject, it.IfSnapshotBefore):
		case duplicate:
			seq = key.Seq
			if g.owners.takesOver(it) {
				g.owners.set(it)
			}
		default:
			if it.Owner != nil && it.Message.Deleted {
				it = g.owners.giveUp(*it, keys)
			}
			seq = g.add(it, now)
			if key != nil {
				key.renew(g.batch, it.Key, seq, e.Time)
			}
		}
		results[i] = message.Result{Subject: it.Message.Subject, QoS: message.QoSOf(seq), Seq: seq, Duplicate: duplicate}
	}
	return results
}

// add publishes one item and returns its seq.
func (g *group) add(it *entry.Item, now int64) uint64 {
	g.clearCondemned(it.Message.Subject)
	var before *message.Text
	if it.Message.Append {
		before = g.values.text(it.Message.Subject, now)
	}
	g.commit.Messages = append(g.commit.Messages, Message{Message: it.Message})
	added := &g.commit.Messages[len(g.commit.Messages)-1]
	m := &added.Message
	m.Time = now
	m.Lapsed = m.Lapsed || it.IfSnapshotBefore != 0 && g.batch.State().Level >= member.Shared
	if m.DeliverAt <= now {
		m.DeliverAt = 0
	}
	if it.Guaranteed {
		g.spare = g.batch.Append(m, it.MaxMessages, g.spare)
		g.consumers.Offer(m, it.Supersedes)
	} else {
		g.MQTTQueues().Share(m)
	}
	if m.Append {
		added.Text = before.Grow(m)
		g.batch.GrowSnapshot(added.Text, m)
	} else if m.Retained {
		g.batch.SetSnapshot(m)
	}
	if m.Retained {
		g.owners.set(it)
	}
	if grant.InInbox(m.ReplyTo) { // an answer to any other subject needs a grant
		g.batch.AddRequest(m)
	}
	if m.Deleted || m.SetsRetained() {
		g.retain(m, it.IfSnapshotBefore)
	}
	return m.Seq
}
