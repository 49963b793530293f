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
	flying    map[uint64]*flight // by seq, the first of a message's flights
	marks     supersede.Marks
	reports   report.Log
	footprint int64
	overflows queue.Overflows // of MQTT's consumers

	// These belong to the batch.
	batch          *history.Batch
	changes        Changes
	storedReports  report.Log
	changed        []*consumer
	changedFlights []*flight
}

// NewTable returns one without consumers.
func NewTable() *Table {
	return &Table{
		queues: queue.NewSet(), byID: map[uint64]*consumer{}, byName: map[string]*consumer{}, flying: map[uint64]*flight{}, overflows: queue.Overflows{},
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
	return t.flying[m.Seq] != nil || t.queues.Holds(m)
}

// End implements [Engine]. A record that several entries have changed is written once, and
// the flights are written together, since Pebble finds the place of a key sooner when it is near the last.
func (t *Table) End() Changes {
	for _, f := range t.changedFlights {
		at := f.consumer.address(history.InFlight, f.Seq)
		if f.changed = false; !f.ended {
			f.stored = true
			t.batch.Put(at, f)
		} else if f.stored {
			t.batch.Remove(at)
		}
	}
	for _, c := range t.changed {
		c.changed = false
		if t.byID[c.id()] == c {
			t.batch.Put(c.address(history.ConsumerProgress, 0), c)
		}
		t.show(c)
	}
	t.changed, t.changedFlights = nil, nil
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

func (t *Table) beginFlight(f *flight) {
	f.consumer.flights.add(f)
	if f.right = t.flying[f.Seq]; f.right != nil {
		f.right.left = f
	}
	t.flying[f.Seq] = f
}

func (t *Table) touchFlight(f *flight) {
	if !f.changed {
		f.changed, t.changedFlights = true, append(t.changedFlights, f)
	}
}

func (t *Table) endFlight(f *flight) {
	f.ended = true
	t.touchFlight(f)
	if f.right != nil {
		f.right.left = f.left
	}
	switch {
	case f.left != nil:
		f.left.right = f.right
	case f.right != nil:
		t.flying[f.Seq] = f.right
	default:
		delete(t.flying, f.Seq)
		t.batch.Release(f.Seq)
	}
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
