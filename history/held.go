package history

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// A publish that consumers take writes its message, a run and a header in turn. Pebble finds the place of a key far
// sooner when it comes just after the last one, so those two kinds are held back as postings are, each in a batch of its own.
type heldWork struct {
	runs, headers *pebble.Batch // nil while they would be empty
}

// batchFor returns where the writes of a kind go.
func (c *changes) batchFor(kind Kind) *pebble.Batch {
	var held **pebble.Batch
	switch kind {
	case QueueRun:
		held = &c.held.runs
	case ReportHeader:
		held = &c.held.headers
	default:
		return c.batch
	}
	if *held == nil {
		*held = c.db.NewBatch()
	}
	return *held
}

// writeHeld must come before a read, the deletion of a range, and the commit.
func (c *changes) writeHeld() {
	for _, held := range [...]*pebble.Batch{c.held.runs, c.held.headers} {
		if held != nil {
			c.fail(errors.Join(c.batch.Apply(held, nil), held.Close()))
		}
	}
	c.held = heldWork{}
}
