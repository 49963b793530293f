package history

import (
	"cmp"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
)

// These bound the memory of the snapshots that wait, and what a start after a crash has to recover.
const (
	maxUnsaved   = 8 << 20 // bytes
	maxPostponed = 7
)

// unsaved is the snapshots that wait to be written, so that a busy subject costs Pebble one write in many.
// They all go together, with the next [Store.Sync] or at maxUnsaved, unless that is postponed.
//
// Those of standard messages wait only until a batch has more to say, which keeps Pebble off such a message's way.
// Those that are also messages in history can wait longer: the store says from which seq on, and a start recovers them.
type unsaved struct {
	mu sync.Mutex // held until what was taken from here is committed, so that writes keep their order
	versions
	postponed int    // times since the last write
	busy      bool   // something has come since the last Sync
	marked    bool   // the store has unsavedKey
	state     *State // nil if nothing waits
}

// commit writes the batch and the state, unless both can wait, and the snapshots if they cannot.
func (u *unsaved) commit(batch *pebble.Batch, state *State, sync bool) error {
	u.state, u.busy = state, true
	full := u.bytes() > maxUnsaved && !u.postpone()
	switch {
	case !sync && batch.Empty() && !full:
		return nil
	case u.due || full:
		return u.write(batch, sync)
	case u.from == 0:
		u.state = nil
	case !u.marked:
		u.marked = true
		if err := batch.Set(unsavedKey, record.AppendUints(nil, u.from), nil); err != nil {
			return err
		}
	}
	return commitWithState(batch, state, sync)
}

// postpone reports whether the snapshots should go on waiting, since most of them have been replaced meanwhile.
func (u *unsaved) postpone() bool {
	if u.due || u.from == 0 || u.postponed == maxPostponed {
		return false
	}
	u.dropReplaced()
	u.postponed++
	return u.replaced >= len(u.list) && u.bytes() <= maxUnsaved/2
}

// write commits the batch together with the state and the last snapshot of each subject.
func (u *unsaved) write(batch *pebble.Batch, sync bool) error {
	state, err := u.state, u.writeLatest(batch)
	if u.marked {
		err = cmp.Or(err, batch.Delete(unsavedKey, nil))
	}
	u.reset()
	u.marked, u.postponed, u.state = false, 0, nil
	if err != nil {
		return err
	}
	return commitWithState(batch, state, sync)
}

func commitWithState(batch *pebble.Batch, state *State, sync bool) error {
	var scratch [128]byte
	if err := batch.Set(stateKey, state.appendTo(scratch[:0]), nil); err != nil {
		return err
	}
	return batch.Commit(&pebble.WriteOptions{Sync: sync})
}

// save writes whatever waits, without a sync.
func (u *unsaved) save(db *pebble.DB) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.writeAlone(db)
}

// tend is save for [Store.Sync].
func (u *unsaved) tend(db *pebble.DB) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	busy := u.busy
	u.busy = false
	if u.postpone() {
		return nil
	}
	err := u.writeAlone(db)
	if !busy {
		u.versions = versions{} // an idle store needs no room for them
	}
	return err
}

func (u *unsaved) writeAlone(db *pebble.DB) error {
	if u.state == nil {
		return nil
	}
	batch := db.NewBatch()
	defer batch.Close()
	return u.write(batch, false)
}

// recoverSnapshots writes those that were waiting at a crash.
func (s *Store) recoverSnapshots() error {
	u := &s.unsaved
	err := get(s.db, unsavedKey, func(r *record.Reader) error {
		u.from, u.marked = r.Uint(), true
		return nil
	})
	if err != nil || !u.marked {
		return err
	}
	err = s.each(messageKey(u.from), messageKey(maxSeq), func(key []byte, r *record.Reader) {
		if m := readStored(r, seqOf(key)); m.Retained {
			u.add(&m)
		}
	})
	if err != nil {
		return err
	}
	u.state = new(s.state)
	return u.save(s.db)
}
