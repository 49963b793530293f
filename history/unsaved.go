package history

import (
	"cmp"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// maxUnsaved bounds the bytes of the snapshots that wait.
const maxUnsaved = 4 << 20

// unsaved is what batches of standard messages have changed since the last write. It goes
// into the next batch that has more to say, or into the next [Store.Sync]. Pebble is so kept
// off a standard message's way, and a busy subject costs it one write in many.
type unsaved struct {
	mu        sync.Mutex // held until what was taken from here is committed, so that writes keep their order
	snapshots []version
	bytes     int64
	state     *State // nil if nothing waits

	key, value []byte // scratch space
}

type version struct {
	*message.Message
	order int
}

func (u *unsaved) add(snapshots []*message.Message, state *State) {
	for _, m := range snapshots {
		u.snapshots = append(u.snapshots, version{m, len(u.snapshots)})
		u.bytes += m.Size()
	}
	u.state = state
}

// commit writes the batch together with the state and the last snapshot of each subject.
func (u *unsaved) commit(batch *pebble.Batch, sync bool) (err error) {
	slices.SortFunc(u.snapshots, func(a, b version) int { return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.order-b.order) })
	for i, m := range u.snapshots {
		u.key = appendSubjectKey(u.key[:0], tableSnapshots, m.Subject)
		switch {
		case i+1 < len(u.snapshots) && u.snapshots[i+1].Subject == m.Subject:
		case m.Deleted:
			err = cmp.Or(err, batch.Delete(u.key, nil))
		default:
			u.value = record.AppendMessage(record.AppendUints(u.value[:0], m.Seq), m.Message)
			err = cmp.Or(err, batch.Set(u.key, u.value, nil))
		}
	}
	err = cmp.Or(err, batch.Set(stateKey, u.state.appendTo(u.value[:0]), nil))

	clear(u.snapshots)
	u.snapshots, u.bytes, u.state = u.snapshots[:0], 0, nil
	if err != nil {
		return err
	}
	return batch.Commit(&pebble.WriteOptions{Sync: sync})
}

// save writes whatever waits, without a sync.
func (u *unsaved) save(db *pebble.DB) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.state == nil {
		return nil
	}
	batch := db.NewBatch()
	defer batch.Close()
	return u.commit(batch, false)
}
