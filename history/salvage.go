package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// A salvage is all that can be read from the files of a damaged store. It reads them one by
// one, in any order, and needs no manifest: Pebble numbers each write, and the highest number wins.
type salvage struct {
	db      *pebble.DB // scratch; each value is a change
	deleted []deletion
	err     error // the first of db's
}

// A deletion removes the writes before it to the keys from start up to end.
type deletion struct {
	start, end []byte
	number     pebble.SeqNum
}

// A change is one write: Pebble's number and kind for it in eight bytes, and then the value.
type change []byte

func (c change) trailer() pebble.InternalKeyTrailer {
	return pebble.InternalKeyTrailer(binary.BigEndian.Uint64(c))
}

// newestChange is a [pebble.ValueMerger].
type newestChange struct{ change }

func (n *newestChange) MergeNewer(other []byte) error {
	if change(other).trailer() > n.trailer() {
		n.change = bytes.Clone(other)
	}
	return nil
}

func (n *newestChange) MergeOlder(other []byte) error { return n.MergeNewer(other) }

func (n *newestChange) Finish(bool) ([]byte, io.Closer, error) { return n.change, nil, nil }

// newSalvage reads an inspected store into a database in scratch.
func newSalvage(found *inspection, scratch directory, log *slog.Logger) (*salvage, error) {
	options := pebbleOptions(scratch.fs, log)
	options.DisableWAL = true
	options.Merger = &pebble.Merger{Name: "newest change", Merge: func(_, value []byte) (pebble.ValueMerger, error) {
		return &newestChange{bytes.Clone(value)}, nil
	}}
	db, err := pebble.Open(scratch.path, options)
	if err != nil {
		return nil, err
	}
	s := &salvage{db: db}

	// Tables that the manifest has dropped could bring back what was deleted, so they are a last resort.
	trusted := found.manifest.tables != nil && !found.manifestInDoubt
	for _, name := range found.names {
		if _, live := found.manifest.tables[name]; tableFile.matches(name) && (live || !trusted) {
			s.tolerate(readTable(found.dir, name, s.addTable))
		}
	}
	for _, number := range found.liveLogs() {
		content, err := found.dir.read(logFile.name(number))
		s.tolerate(blame(logFile.name(number), err))
		for batch := range batches(content, number) {
			s.addBatch(batch)
		}
	}
	if s.err != nil {
		return nil, errors.Join(s.err, db.Close())
	}
	slices.SortFunc(s.deleted, func(a, b deletion) int { return bytes.Compare(a.start, b.start) })
	return s, nil
}

// tolerate keeps err unless it is [Damage], which is expected.
func (s *salvage) tolerate(err error) {
	if s.err == nil && !errors.As(err, new(Damage)) {
		s.err = err
	}
}

func (s *salvage) add(key pebble.InternalKey, value []byte) {
	c := append(binary.BigEndian.AppendUint64(nil, uint64(key.Trailer)), value...)
	s.tolerate(s.db.Merge(key.UserKey, c, pebble.NoSync))
}

func (s *salvage) addBatch(batch []byte) {
	header, _ := batchrepr.ReadHeader(batch)
	for writes, number := batchrepr.Read(batch), header.SeqNum; ; {
		kind, key, value, ok, _ := writes.Next() // it has passed its checksum
		switch {
		case !ok:
			return
		case kind == pebble.InternalKeyKindLogData:
			continue
		case kind == pebble.InternalKeyKindRangeKeyDelete: // see [Store.dropTombstones]
		case kind == pebble.InternalKeyKindRangeDelete:
			s.deleted = append(s.deleted, deletion{bytes.Clone(key), bytes.Clone(value), number})
		default:
			s.add(pebble.MakeInternalKey(key, number, kind), value)
		}
		number++
	}
}

func (s *salvage) addTable(table *sstable.Reader) error {
	return errors.Join(s.addDeletions(table), s.addWrites(table))
}

// addWrites reads up to the first bad block, and then from the end back to the last.
func (s *salvage) addWrites(table *sstable.Reader) error {
	it, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return err
	}
	defer it.Close()
	for kv := it.First(); kv != nil; kv = it.Next() {
		if value, _, err := kv.Value(nil); err == nil {
			s.add(kv.K, value)
		}
	}
	if it.Error() == nil {
		return nil
	}
	for kv := it.Last(); kv != nil; kv = it.Prev() {
		if value, _, err := kv.Value(nil); err == nil {
			s.add(kv.K, value)
		}
	}
	return it.Error()
}

func (s *salvage) addDeletions(table *sstable.Reader) error {
	it, err := table.NewRawRangeDelIter(context.Background(), sstable.NoFragmentTransforms, sstable.NoReadEnv)
	if it == nil {
		return err
	}
	defer it.Close()
	span, err := it.First()
	for ; span != nil; span, err = it.Next() {
		s.deleted = append(s.deleted, deletion{bytes.Clone(span.Start), bytes.Clone(span.End), span.LargestSeqNum()})
	}
	return err
}

// each visits the keys that have a value, in order. Both are valid only during the visit.
func (s *salvage) each(visit func(key, value []byte) error) error {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	ahead, covering := s.deleted, []deletion(nil)
	for it.First(); it.Valid() && err == nil; it.Next() {
		key, c := it.Key(), change(it.Value())
		for len(ahead) > 0 && bytes.Compare(ahead[0].start, key) <= 0 {
			ahead, covering = ahead[1:], append(covering, ahead[0])
		}
		covering = slices.DeleteFunc(covering, func(d deletion) bool { return bytes.Compare(d.end, key) <= 0 })
		deleted := slices.ContainsFunc(covering, func(d deletion) bool { return d.number > c.trailer().SeqNum() })
		kind := c.trailer().Kind()
		if !deleted && (kind == pebble.InternalKeyKindSet || kind == pebble.InternalKeyKindSetWithDelete) {
			err = visit(key, c[8:])
		}
	}
	return errors.Join(err, it.Close())
}
