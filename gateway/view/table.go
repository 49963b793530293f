package view

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

const (
	tableBytes = 1 << 10
	rowBytes   = 80 // with its place in the map and the log
	copyBytes  = 80 // of a [push.Encoded] that was unpacked for one row

	never = math.MaxInt64
)

// A slot is the number of a row in its table. A later row may take it over.
type slot = int32

type row struct {
	message   *push.Encoded // nil if the slot is free
	expiresAt int64
	version   uint32 // counts the changes of the slot
	load      uint32 // the last load during which it was seen
}

// A table is the snapshots that some patterns select. It has no goroutine: each of its queries brings it up to date as needed.
type table struct {
	hub       *fanout.Hub
	patterns  subject.Set
	baseBytes int64                         // without any row
	queries   int                           // guarded by the views
	changed   atomic.Pointer[chan struct{}] // closed and replaced at a change

	mu       sync.Mutex // guards the rest, for one step of one query
	follower *fanout.Follower
	rows     []row
	slots    map[subject.Subject]slot
	free     []slot
	copies   int64 // rows whose message was unpacked
	log      changeLog
	fields   columns[query.Field]
	keys     columns[key]
	holding  holding

	load       uint32 // counts the times that it has read all snapshots
	loading    bool
	loaded     subject.Subject // how far that has come
	nextExpiry int64           // no row need be removed before then
}

func newTable(hub *fanout.Hub, patterns subject.Set, payer fair.Payer, b *budget) (_ *table, err error) {
	t := &table{hub: hub, patterns: patterns, slots: make(map[subject.Subject]slot), holding: holding{budget: b}, loading: true, nextExpiry: never}
	t.baseBytes = tableBytes + 2*int64(patterns.IndexSize())
	t.changed.Store(new(make(chan struct{})))
	t.follower, err = hub.Follow(patterns, payer, t)
	return t, err
}

// Wake tells the queries that a snapshot has changed.
func (t *table) Wake() {
	close(*t.changed.Swap(new(make(chan struct{}))))
}

func (t *table) close() {
	t.follower.Close()
	t.holding.set(0)
}

// account reports the table's size to the budget.
func (t *table) account() {
	t.holding.set(t.ownBytes() + t.fields.bytes + t.keys.bytes)
}

func (t *table) ownBytes() int64 {
	return t.baseBytes + rowBytes*int64(len(t.rows)) + copyBytes*t.copies
}

var batches = sync.Pool{New: func() any { return new([]*push.Encoded) }}

// advance takes a bounded step, and reports whether the rows are now those of the latest commit.
// While it loads, a row may go back to an older value for a moment.
func (t *table) advance() (current bool) {
	batch := batches.Get().(*[]*push.Encoded)
	defer batches.Put(batch)
	messages, walked := (*batch)[:0], false
	if t.loading {
		t.loaded, walked = t.hub.WalkSomeSnapshots(t.patterns, t.loaded, func(v *snapshot.Version) bool {
			messages = append(messages, v.Keep())
			return true
		})
	}
	messages, progress := t.follower.Changes(messages)
	for _, m := range messages {
		t.set(m)
	}
	clear(messages)
	*batch = messages

	switch {
	case progress == fanout.Missed:
		t.load, t.loading, t.loaded = t.load+1, true, ""
	case walked:
		t.loading = false
		t.removeIf(func(r *row) bool { return r.load != t.load })
	}
	t.expire()
	return !t.loading && progress == fanout.CaughtUp
}

// set makes m the row of its subject.
func (t *table) set(m *push.Encoded) {
	at, known := t.slots[m.Subject]
	switch {
	case m.Deleted || m.Expired():
		if known {
			t.remove(at)
		}
		return
	case known:
	case len(t.free) > 0:
		at, t.free = t.free[len(t.free)-1], t.free[:len(t.free)-1]
	default:
		at, t.rows = slot(len(t.rows)), append(t.rows, row{})
	}
	c := change{slot: at}
	if !known {
		t.slots[m.Subject], c.touched = at, newRow
	}
	r := &t.rows[at]
	r.load = t.load
	if r.message == nil || !r.message.Same(m) {
		t.hold(r, m)
		r.expiresAt, r.version = cmp.Or(m.ExpiresAt, never), r.version+1
		t.nextExpiry = min(t.nextExpiry, r.expiresAt)
		t.log.add(c, len(t.rows))
	}
}

// hold gives a row its message, or none.
func (t *table) hold(r *row, m *push.Encoded) {
	if r.message != nil && r.message.Unpacked() {
		t.copies--
	}
	if m != nil && m.Unpacked() {
		t.copies++
	}
	r.message = m
}

func (t *table) remove(at slot) {
	r := &t.rows[at]
	delete(t.slots, r.message.Subject)
	t.hold(r, nil)
	t.free = append(t.free, at)
	t.log.add(change{slot: at}, len(t.rows))
}

func (t *table) removeIf(gone func(*row) bool) {
	for at := range t.rows {
		if r := &t.rows[at]; r.message != nil && gone(r) {
			t.remove(slot(at))
		}
	}
}

// expire removes the rows that have expired. It looks at all of them, so a large table does it less often.
func (t *table) expire() {
	const rowsPerMS = 10_000
	if t.nextExpiry == never {
		return
	}
	now, next := clock.Millis(), int64(never)
	if now < t.nextExpiry {
		return
	}
	t.removeIf(func(r *row) bool {
		if r.expiresAt > now {
			next = min(next, r.expiresAt)
		}
		return r.expiresAt <= now
	})
	t.nextExpiry = max(next, now+int64(len(t.rows)/rowsPerMS))
}
