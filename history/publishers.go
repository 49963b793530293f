package history

import (
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
)

// A Usage is what one publisher has in history.
type Usage struct {
	Bytes int64
	After uint64 // all its messages are past this seq
}

func publisherKey(publisher uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 9), tablePublishers), publisher)
}

// Publishers returns the usage of each that has a message in history. Messages without a publisher are left out.
func (x *subjectIndex) Publishers() map[uint64]Usage {
	x.mu.RLock()
	defer x.mu.RUnlock()
	all := make(map[uint64]Usage, len(x.publishers))
	for publisher, u := range x.publishers {
		all[publisher] = *u
	}
	return all
}

// PublisherBytes returns how much one of them has.
func (x *subjectIndex) PublisherBytes(publisher uint64) int64 {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if u := x.publishers[publisher]; u != nil {
		return u.Bytes
	}
	return 0
}

// charge adds bytes, which may be negative, to history and to a publisher's part of it.
func (b *messageBatch) charge(publisher uint64, bytes int64) {
	b.state.Bytes += bytes
	if publisher == 0 {
		return
	}
	if len(b.charged) == 0 || b.charged[len(b.charged)-1] != publisher {
		b.charged = append(b.charged, publisher)
	}
	x := b.index
	x.mu.Lock()
	defer x.mu.Unlock()
	u := x.publishers[publisher]
	if u == nil {
		u = &Usage{After: b.state.Head - 1}
		x.publishers[publisher] = u
	}
	u.Bytes += bytes
	if u.Bytes <= 0 {
		delete(x.publishers, publisher)
	}
}

// savePublishers writes each usage that the batch has changed, once.
func (b *messageBatch) savePublishers() {
	slices.Sort(b.charged)
	for _, publisher := range slices.Compact(b.charged) {
		if u := b.index.publishers[publisher]; u != nil {
			b.set(publisherKey(publisher), u.appendTo(b.scratch[:0]))
		} else {
			b.delete(publisherKey(publisher))
		}
	}
}

func (u Usage) appendTo(dst []byte) []byte {
	return record.AppendUints(dst, uint64(u.Bytes), u.After)
}

func (x *subjectIndex) loadPublishers(it *pebble.Iterator) error {
	x.publishers = map[uint64]*Usage{}
	boundTable(it, tablePublishers)
	for it.First(); it.Valid(); it.Next() {
		r := recordAt(it)
		x.publishers[seqOf(it.Key())] = &Usage{Bytes: r.Int(), After: r.Uint()}
		if err := check(&r, it.Key()); err != nil {
			return err
		}
	}
	return it.Error()
}
