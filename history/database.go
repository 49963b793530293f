package history

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
)

// A database is the open Pebble database and its files. It bounds the reads that run
// at once, and remembers damage. It knows nothing of what the records mean.
type database struct {
	dir       directory
	log       *slog.Logger
	lock      *pebble.Lock
	tracker   *tracker
	db        *pebble.DB
	slots     chan struct{}                // one is held by each read; closed with the store
	viewSlot  chan struct{}                // likewise, for [Store.View]
	compacted struct{ size, wanted int64 } // when Reclaim last did
	yield     yield
	retired   retirement
	damage    atomic.Pointer[DamagedError] // the first that was met
}

// meet makes every read and write fail from now on, those under way included. An iterator
// forgets its error when it is moved again, so that alone would allow a short answer.
func (d *database) meet(damage Damage) {
	damaged := &DamagedError{Dir: d.dir.path, Damage: []Damage{damage}}
	if d.damage.CompareAndSwap(nil, damaged) {
		d.log.Error("the store has met damage, stopping", "error", errors.Join(damaged, d.tracker.suspect(damage.File)))
	}
}

// orDamage returns the damage that has been met, or else err.
func (d *database) orDamage(err error) error {
	damaged := d.damage.Load()
	if damaged != nil {
		return damaged
	}
	return err
}

var errClosed = errors.New("the store is closed")

// read lends f an iterator over one moment of the store. Few reads run at once, so
// that a storm of them cannot take every core and pin every memtable.
func (d *database) read(f func(it *pebble.Iterator) error) error {
	return d.readIn(d.slots, f)
}

func (d *database) readIn(slots chan struct{}, f func(it *pebble.Iterator) error) error {
	if _, open := <-slots; !open {
		return errClosed
	}
	defer func() { slots <- struct{}{} }()

	it, err := d.db.NewIter(nil)
	if err != nil {
		return err
	}
	return d.orDamage(errors.Join(f(it), it.Close()))
}

func newSlots(n int) chan struct{} {
	slots := make(chan struct{}, n)
	for range n {
		slots <- struct{}{}
	}
	return slots
}

// closeSlots waits for the reads that hold one.
func closeSlots(slots chan struct{}) {
	for range cap(slots) {
		<-slots
	}
	close(slots)
}

// table visits each record of a table, with its key less the table's byte.
func (d *database) table(table byte, visit func(key []byte, r *record.Reader)) error {
	return d.each([]byte{table}, []byte{table + 1}, visit)
}

// each is table for the keys from lower up to but not including upper.
func (d *database) each(lower, upper []byte, visit func(key []byte, r *record.Reader)) error {
	return d.read(func(it *pebble.Iterator) error {
		it.SetBounds(lower, upper)
		for it.First(); it.Valid(); it.Next() {
			r := recordAt(it)
			visit(it.Key()[1:], &r)
			if err := check(&r, it.Key()); err != nil {
				return err
			}
		}
		return it.Error()
	})
}

// DiskBytes returns the size of the store's files.
func (d *database) DiskBytes() (bytes int64) {
	_ = d.read(func(*pebble.Iterator) error { // a closed store has none
		bytes = int64(d.db.Metrics().DiskSpaceUsage())
		return nil
	})
	return bytes
}

// Reclaim compacts the store if most of its tables' bytes are deleted data, given the
// logical bytes that are still wanted. Pebble compacts only under the pressure of new
// writes, so without this a server that went quiet would never give its space back.
// A compaction that fails is logged and left for the next call, unless it has met damage.
func (d *database) Reclaim(ctx context.Context, wanted int64) error {
	const slack = 1 << 20
	size := func() int64 { return d.db.Metrics().Total().TablesSize }
	// If wanted is too low, compacting again would gain nothing until one of the two has moved.
	if now, last := size(), d.compacted; now <= 2*wanted+slack || now <= 2*last.size+slack && wanted >= last.wanted/2 {
		return nil
	}
	err := d.db.Compact(ctx, []byte{0}, []byte{0xff}, false) // Pebble reports a failure to its listener too
	if err == nil {
		d.compacted.size, d.compacted.wanted = size(), wanted
	}
	return d.orDamage(ctx.Err())
}
