package consumer

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/gateway/supersede"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
)

// A Table is all consumers, as apply has left them. It implements [Engine].
type Table struct {
	queues    *queue.Set
	byID      map[uint64]*consumer
	byName    map[string]*consumer // without those that are being removed
	busy      btree.Set[uint64]
	flying    flightStore
	marks     supersede.Marks
	reports   report.Log
	footprint int64
	overflows queue.Overflows // of MQTT's consumers

	// These belong to the batch.
	batch         *history.Batch
	changes       Changes
	storedReports report.Log
	changed       []*consumer
	row           report.Row // saves an allocation for each
}

// NewTable returns one without consumers.
func NewTable() *Table {
	return &Table{
		queues: queue.NewSet(), byID: map[uint64]*consumer{}, byName: map[string]*consumer{}, overflows: queue.Overflows{},
		flying: flightStore{bySeq: map[uint64]*flight{}},
	}
}

// Begin implements [Engine].
func (t *Table) Begin(b *history.Batch) {
	t.batch, t.changes, t.storedReports = b, Changes{}, t.reports
	t.queues.Begin(b)
	if len(t.byID) > 0 {
		b.Holds = t.holds
	}
}

func (t *Table) holds(m *message.Message) bool {
	return t.flying.bySeq[m.Seq] != nil || t.queues.Holds(m)
}

// End implements [Engine]. A record that several entries have changed is written once, and
// the flights are written together, since Pebble finds the place of a key sooner when it is near the last.
func (t *Table) End() Changes {
	t.flying.store(t.batch)
	for _, c := range t.changed {
		c.changed = false
		if t.byID[c.id()] == c {
			t.batch.Put(c.address(history.ConsumerProgress, 0), c)
		}
		t.show(c)
	}
	t.changed = nil
	if t.reports != t.storedReports {
		t.reports.Store(t.batch)
	}
	t.changes.Queues = t.queues.End()
	return t.changes
}

// show has the changes include a consumer.
func (t *Table) show(c *consumer) {
	if c.chores.removing {
		t.changes.Show(c.id(), nil)
	} else {
		t.changes.Show(c.id(), c)
	}
}

// change lets f change a consumer, and keeps all that follows from it right.
func (t *Table) change(c *consumer, now int64, f func(*update)) {
	before := c.footprint()
	f(newUpdate(c, t.batch, now))
	if !c.changed {
		c.changed, t.changed = true, append(t.changed, c)
	}
	t.queues.Moved(&c.backlog, 2*entryBudget)
	c.backlog.Allow(c.allowance())
	t.footprint += c.footprint() - before
	if c.busy() && t.byID[c.id()] == c {
		t.busy.Insert(c.id())
	} else if t.busy.Len() > 0 {
		t.busy.Delete(c.id())
	}
}

func (t *Table) add(id uint64, name string) *consumer {
	c := &consumer{table: t}
	c.backlog.Owner = id
	t.byID[id], t.byName[name] = c, c
	t.footprint += c.footprint()
	t.batch.Holds = t.holds
	return c
}

// watch follows the loading or changing of a consumer's settings.
func (t *Table) watch(c *consumer) {
	if c.settings.ForMQTT() && !c.chores.removing {
		c.backlog.Watch(t.overflows)
	}
}

func (t *Table) delete(c *consumer) {
	delete(t.byID, c.id())
	t.footprint -= c.footprint()
	t.batch.Remove(c.address(history.ConsumerSettings, 0))
	t.batch.Remove(c.address(history.ConsumerProgress, 0))
}

// All implements [Engine].
func (t *Table) All() iter.Seq2[uint64, View] {
	return func(yield func(uint64, View) bool) {
		for _, c := range t.byName {
			if !yield(c.id(), c) {
				return
			}
		}
	}
}

// Find implements [Engine].
func (t *Table) Find(id uint64) View {
	if c := t.live(id); c != nil {
		return c
	}
	return nil
}

func (t *Table) live(id uint64) *consumer {
	if c := t.byID[id]; c != nil && !c.chores.removing {
		return c
	}
	return nil
}

// Summary implements [Engine].
func (t *Table) Summary() Summary {
	s := Summary{
		Due: t.queues.Due(), DelayedBytes: t.queues.Delayed().Bytes, Superseded: t.marks.Len(), Reports: t.reports,
		RecordBytes: t.footprint + t.reports.Bytes + RecordBytes*(int64(t.queues.Records())+int64(t.marks.Len())),
	}
	if t.busy.Len() > 0 {
		s.Due = queue.AtOnce
	}
	return s
}
