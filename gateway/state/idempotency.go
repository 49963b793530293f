package state

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
)

// A keyUse is what is known of an idempotency key while an entry that has it is applied.
type keyUse struct {
	history.Key
	stored bool // the store has it, perhaps expired
	live   bool // an item with this key is a repeat
}

// lookUpKeys returns the use of each key in e, or the reason why e must fail. It changes nothing.
func (g *group) lookUpKeys(e entry.Publish) (map[entry.Digest]*keyUse, error) {
	var uses map[entry.Digest]*keyUse
	var room []keyUse
	total := g.batch.State().Keys
	for i := range e.Items {
		key := e.Items[i].Key
		if key == nil {
			continue
		}
		if uses == nil {
			uses, room = make(map[entry.Digest]*keyUse, len(e.Items)), make([]keyUse, len(e.Items))
			g.batch.ExpectKeys(e.Items)
		}
		use := uses[key.ID]
		if use == nil {
			use = &room[i]
			uses[key.ID] = use
			use.Key, use.stored = g.batch.Key(key.ID)
			use.live = use.stored && use.Expires > e.Time
			if !use.live {
				use.Content = key.Content
			}
			if !use.stored {
				total++
			}
		}
		switch {
		case use.Content != key.Content:
			return nil, fault.AtIndex(i, fault.Errorf(fault.IdempotencyConflict,
				"this idempotency key was used for other content on %q; repeat that content or use a new key", e.Items[i].Message.Subject))
		case !use.stored && total > e.MaxKeys:
			return nil, fault.AtIndex(i, fault.Errorf(fault.StorageFull,
				"the server holds its limit of %d idempotency keys; retry when some have expired, or raise history.idempotency_bytes", e.MaxKeys))
		}
	}
	return uses, nil
}

// renew records that the key has just published the message with the given seq.
func (use *keyUse) renew(batch *history.Batch, key *entry.Key, seq uint64, now int64) {
	if use.stored {
		batch.RemoveKey(key.ID, use.Expires)
	}
	use.Key = history.Key{Expires: now + key.TTL, Seq: seq, Content: key.Content}
	use.stored, use.live = true, true
	batch.AddKey(key.ID, use.Key)
}
