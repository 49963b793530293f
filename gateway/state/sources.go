package state

import (
	"maps"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
)

// ErrNotTheReader fails the entry of a reader that has lost its source to another, or never had it.
var ErrNotTheReader = fault.Errorf(fault.Conflict, "another node reads this source")

// Ingested is how many records one entry of a bridge's source has published, and how many it has passed.
type Ingested struct {
	Bridge             string
	Published, Skipped uint64
}

func (g *group) lease(e entry.Lease) entry.Outcome {
	r := g.sources[e.Bridge]
	switch {
	case r == nil:
		r = &entry.SourceState{Marks: map[string]entry.Mark{}}
		g.sources[e.Bridge] = r
	case r.Holder != e.Holder && r.Until > e.Time && !e.Alone:
		return entry.Outcome{Err: ErrNotTheReader}
	}
	r.Holder, r.Until = e.Holder, e.Until
	g.batch.SetSourceState(e.Bridge, r)

	told := *r
	told.Marks = maps.Clone(r.Marks)
	return entry.Outcome{Source: &told}
}

func (g *group) ingest(e entry.Ingest) entry.Outcome {
	r := g.sources[e.Bridge]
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
	g.commit.Ingested = append(g.commit.Ingested, Ingested{e.Bridge, r.Published - before, e.Skipped})
	g.batch.SetSourceState(e.Bridge, r)
	return entry.Outcome{Source: &entry.SourceState{Published: r.Published, Skipped: r.Skipped}}
}
