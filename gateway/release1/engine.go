package release1

import (
	"iter"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/supersede"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// An Engine is the consumers as apply has left them. It implements [consumer.Engine].
type Engine struct {
	byID    map[uint64]*Consumer
	byName  map[string]*Consumer
	index   subject.Index[uint64]
	matched []uint64 // scratch space of match

	// These belong to the batch.
	batch   *history.Batch
	changes consumer.Changes
	changed map[uint64]bool
}

// Load returns the consumers of a store.
func Load(store *history.Store) (*Engine, error) {
	g := &Engine{byID: map[uint64]*Consumer{}, byName: map[string]*Consumer{}}
	err := store.Release1().Consumers(func(id uint64, kind history.Release1Kind, seq uint64, stored *record.Reader) {
		switch c := g.byID[id]; {
		case kind == history.Settings:
			g.put(New(id, entry.ReadSettings(stored)))
		case c == nil:
			stored.Damaged = true
		case kind == history.Progress:
			c.Progress = ReadProgress(stored)
		default:
			c.Restore(ReadMessage(stored, seq))
		}
	})
	return g, err
}

// Begin implements [consumer.Engine].
func (g *Engine) Begin(b *history.Batch) {
	g.batch, g.changes, g.changed = b, consumer.Changes{}, map[uint64]bool{}
	if len(g.byID) > 0 {
		b.Rescue = g.rescue
	}
}

// End implements [consumer.Engine].
func (g *Engine) End() consumer.Changes {
	for id := range g.changed {
		if c := g.byID[id]; c != nil {
			g.batch.Release1.Put(id, history.Progress, 0, &c.Progress)
		}
		g.changes.Show(id, g.Find(id))
	}
	return g.changes
}

// All implements [consumer.Engine].
func (g *Engine) All() iter.Seq2[uint64, consumer.View] {
	return func(yield func(uint64, consumer.View) bool) {
		for id, c := range g.byID {
			if !yield(id, c) {
				return
			}
		}
	}
}

// Find implements [consumer.Engine].
func (g *Engine) Find(id uint64) consumer.View {
	if c := g.byID[id]; c != nil {
		return c
	}
	return nil
}

// Summary implements [consumer.Engine].
func (g *Engine) Summary() (s consumer.Summary) {
	for _, c := range g.byID {
		s.RecordBytes += c.Bytes + consumer.RecordBytes*int64(1+len(c.open))
	}
	return s
}

// Marks implements [consumer.Engine]. This level has none.
func (*Engine) Marks() *supersede.Marks {
	return new(supersede.Marks)
}

// Recipients implements [consumer.Engine]. This level has no reports.
func (*Engine) Recipients(history.Records, *message.Message, uint64) []consumer.Recipient {
	return nil
}

// Audience implements [consumer.Engine].
func (*Engine) Audience(*message.Message) int {
	return 0
}

// put adds a consumer, or replaces it with one that has the same id, name and pattern.
func (g *Engine) put(c *Consumer) {
	if g.byID[c.ID] == nil {
		g.index.Add(c.Settings.Subject, c.ID)
	}
	g.byID[c.ID], g.byName[c.Settings.Name] = c, c
}

// match returns the ids of the consumers that select a subject. They are valid until the next call.
func (g *Engine) match(name subject.Subject) []uint64 {
	if len(g.byID) == 0 {
		return nil
	}
	g.matched = g.index.Match(g.matched[:0], name)
	return g.matched
}
