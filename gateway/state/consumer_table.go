package state

import (
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A consumerTable is the consumers as apply has left them. It runs ahead of what is durable.
type consumerTable struct {
	byID    map[uint64]*consumer.Consumer
	byName  map[string]*consumer.Consumer
	index   subject.Index[uint64]
	matched []uint64 // scratch space of match
}

func loadConsumers(store *history.Store) (*consumerTable, error) {
	r := &consumerTable{byID: map[uint64]*consumer.Consumer{}, byName: map[string]*consumer.Consumer{}}
	err := store.Consumers(func(id uint64, kind history.RecordKind, seq uint64, stored *record.Reader) {
		switch c := r.byID[id]; {
		case kind == history.Settings:
			r.put(consumer.New(id, entry.ReadSettings(stored)))
		case c == nil:
			stored.Damaged = true
		case kind == history.Progress:
			c.Progress = consumer.ReadProgress(stored)
		default:
			c.Restore(consumer.ReadMessage(stored, seq))
		}
	})
	return r, err
}

// put adds a consumer, or replaces it with one that has the same id, name and pattern.
func (r *consumerTable) put(c *consumer.Consumer) {
	if r.byID[c.ID] == nil {
		r.index.Add(c.Settings.Subject, c.ID)
	}
	r.byID[c.ID], r.byName[c.Settings.Name] = c, c
}

func (r *consumerTable) remove(c *consumer.Consumer) {
	r.index.Remove(c.Settings.Subject, c.ID)
	delete(r.byID, c.ID)
	delete(r.byName, c.Settings.Name)
}

// match returns the ids of the consumers that select a subject. They are valid until the next call.
func (r *consumerTable) match(name subject.Subject) []uint64 {
	if len(r.byID) == 0 {
		return nil
	}
	r.matched = r.index.Match(r.matched[:0], name)
	return r.matched
}
