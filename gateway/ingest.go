package gateway

import (
	"context"
	"maps"
	"math"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

// ErrNotTheReader fails the entry of a reader that has lost its source to another, or never had it.
var ErrNotTheReader = protocol.Errorf(protocol.Conflict, "another node reads this source")

// Lease takes, renews or gives up the reading of a source, and returns its state.
func (g *Gateway) Lease(ctx context.Context, e entry.Lease) (*entry.Reading, error) {
	outcome, err := g.commit(ctx, e)
	return outcome.Reading, err
}

// Admit checks a draft from a bridge. Its idempotency keys have a scope that no user's shares.
func (g *Gateway) Admit(bridge string, d *protocol.Draft) (entry.Item, error) {
	return g.checkDraft(context.Background(), &grant.Caller{User: "\xff" + bridge, Grant: grant.Grant{Admin: true}}, d)
}

// Own returns the item for a message of the server's own, on one of its subjects.
func (g *Gateway) Own(name subject.Subject, d *protocol.Draft) entry.Item {
	return g.item(name, d)
}

// Announce publishes an item from [Gateway.Own].
func (g *Gateway) Announce(ctx context.Context, item entry.Item) error {
	_, err := g.commit(ctx, g.newPublish([]entry.Item{item}))
	return err
}

// Ingest publishes items with e, and returns the source's counts. An error that one item caused
// has its index. If there is no room, the error is a [FullError].
func (g *Gateway) Ingest(ctx context.Context, e entry.Ingest, items []entry.Item) (*entry.Reading, error) {
	if err := g.checkDisk(); err != nil {
		return nil, &FullError{ShortOfDisk, err}
	}
	if err := g.checkSubjects(items); err != nil {
		return nil, &FullError{ShortOfSubjects, err}
	}
	e.Publish = g.newPublish(items)
	outcome, err := g.commit(ctx, e)
	if err != nil && protocol.Public(err).Code == protocol.StorageFull { // apply limits only the keys
		return nil, &FullError{ShortOfKeys, err}
	}
	return outcome.Reading, err
}

// IngestPastLimits is [Gateway.Ingest] for the little that a source must store although there is no room.
func (g *Gateway) IngestPastLimits(ctx context.Context, e entry.Ingest, items []entry.Item) (*entry.Reading, error) {
	e.Publish = g.newPublish(items)
	e.Publish.MaxKeys = math.MaxInt64
	outcome, err := g.commit(ctx, e)
	return outcome.Reading, err
}

// Issued reports whether a message id is that of a message in this history.
func (g *Gateway) Issued(messageID string) bool {
	c, state := protocol.ParseCursor(messageID), g.currentState()
	return state.Knows(c.Epoch, c.Seq)
}

// Upgraded reports whether no node of release 1 can read a source any more.
func (g *Gateway) Upgraded() bool {
	return g.currentState().Level >= member.Shared
}

func (g *group) lease(e entry.Lease) entry.Outcome {
	r := g.readings[e.Bridge]
	switch {
	case r == nil:
		r = &entry.Reading{Marks: map[string]entry.Mark{}}
		g.readings[e.Bridge] = r
	case r.Holder != e.Holder && r.Until > e.Time && !e.Alone:
		return entry.Outcome{Err: ErrNotTheReader}
	}
	r.Holder, r.Until = e.Holder, e.Until
	g.batch.SetReading(e.Bridge, r)

	told := *r
	told.Marks = maps.Clone(r.Marks)
	return entry.Outcome{Reading: &told}
}

func (g *group) ingest(e entry.Ingest) entry.Outcome {
	r := g.readings[e.Bridge]
	if r == nil || r.Holder != e.Holder {
		return entry.Outcome{Err: ErrNotTheReader}
	}
	for partition := range e.To {
		if r.Marks[partition] != e.From[partition] {
			return entry.Outcome{Err: ErrNotTheReader}
		}
	}
	published := g.publish(e.Publish)
	if published.Err != nil {
		return published
	}

	for partition, mark := range e.To {
		r.Marks[partition] = mark
		g.batch.SetMark(e.Bridge, partition, mark)
	}
	before := r.Published
	for _, result := range published.Results {
		if !result.Duplicate {
			r.Published++
		}
	}
	r.Published -= e.Skipped
	r.Skipped += e.Skipped
	g.ingested = append(g.ingested, ingested{e.Bridge, r.Published - before, e.Skipped})
	g.batch.SetReading(e.Bridge, r)
	return entry.Outcome{Reading: &entry.Reading{Published: r.Published, Skipped: r.Skipped}}
}
