package history

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/wait"
)

// ErrNoRoom means that the volume lacks the space for a [Store.Rewrite]. What is done so far is kept.
var ErrNoRoom = errors.New("the disk has too little room to rewrite the store's files")

// Rewrite returns once nothing that was deleted or replaced before the call is left in a file of the store,
// neither as a value nor as a key. Its checkpoints are not part of it. One goroutine at a time may call it.
func (s *Store) Rewrite(ctx context.Context) error {
	steps := []func(context.Context) error{s.replaceLogs, s.sinkTables, s.dropTombstones, s.replaceManifest, s.awaitDeletions}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return s.orDamage(err)
		}
	}
	return nil
}

// Rewritten returns what SetRewritten has stored, or zero.
func (s *Store) Rewritten() (erasure uint64, err error) {
	err = get(s.db, rewrittenKey, func(r *record.Reader) error {
		erasure = r.Uint()
		return nil
	})
	return erasure, err
}

// SetRewritten notes that these files hold nothing of the erasures through a number. That is
// true of one node, and of the copies that are made of it, so it stays out of the digest.
func (s *Store) SetRewritten(erasure uint64) error {
	return s.db.Set(rewrittenKey, record.AppendUints(nil, erasure), pebble.Sync)
}

func (d *database) flush(ctx context.Context) error {
	flushed, err := d.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sinkTables takes all that is in the tables to the bottom level, where each write meets those that it has replaced. It goes
// a table at a time, which needs little room and lets other compactions in. A table at the bottom with nothing above it stays.
func (s *Store) sinkTables(ctx context.Context) error {
	levels, err := s.db.SSTables()
	var newest pebble.SeqNum
	for _, table := range slices.Concat(levels...) {
		newest = max(newest, table.LargestSeqNum)
	}
	// Writes only ever move down, so one pass over each level finds them all.
	for level := 0; level < len(levels)-1 && err == nil; level++ {
		for from := []byte{}; from != nil && err == nil; {
			from, err = s.sinkNext(ctx, level, from, newest)
		}
	}
	return err
}

// sinkNext compacts the first table of a level that has keys from the given one on, and writes that
// are no newer than newest. It returns the key to go on from, or nil if there was no such table.
func (s *Store) sinkNext(ctx context.Context, level int, from []byte, newest pebble.SeqNum) (next []byte, _ error) {
	levels, err := s.db.SSTables()
	if err != nil {
		return nil, err
	}
	left := slices.DeleteFunc(levels[level], func(t pebble.SSTableInfo) bool {
		return t.SmallestSeqNum > newest || bytes.Compare(t.Largest.UserKey, from) < 0
	})
	if len(left) == 0 {
		return nil, nil
	}
	first := slices.MinFunc(left, func(a, b pebble.SSTableInfo) int { return bytes.Compare(a.Smallest.UserKey, b.Smallest.UserKey) })
	start, end := first.Smallest.UserKey, append(bytes.Clone(first.Largest.UserKey), 0)
	needed, err := s.db.EstimateDiskUsage(start, end)
	if err != nil {
		return nil, err
	}
	// Pebble cannot go on once the disk is full.
	if free, known := s.free(); known && free < int64(needed)+reserveBytes/2 {
		return nil, ErrNoRoom
	}
	return end, s.db.Compact(ctx, start, end, false)
}

// dropTombstones rewrites the tables that have reached the bottom by being moved, and so still have the keys that
// they delete. Pebble rewrites such a table only with one above it. The store has no range keys, so to delete them
// changes nothing, and gives it one.
func (s *Store) dropTombstones(ctx context.Context) error {
	levels, err := s.db.SSTables(pebble.WithProperties())
	if err != nil {
		return err
	}
	var kinds []byte
	for _, table := range levels[len(levels)-1] {
		key := table.Smallest.UserKey
		if table.Properties.NumDeletions > 0 && len(key) > 0 && key[0] != tableMessages && key[0] < firstFiller { // a message's key is only its seq
			kinds = append(kinds, key[0])
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	for _, kind := range slices.Compact(kinds) {
		err = errors.Join(err, s.db.RangeKeyDelete([]byte{kind}, []byte{kind, math.MaxUint8}, pebble.NoSync))
	}
	if err := errors.Join(err, s.flush(ctx)); err != nil {
		return err
	}
	return s.sinkTables(ctx)
}

// awaitDeletions waits until the tables that are no longer in use are gone. Each stays for as long as a read has it.
func (d *database) awaitDeletions(ctx context.Context) error {
	unused, err := d.unusedTables()
	for len(unused) > 0 && err == nil {
		if !wait.Sleep(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
		var now []string
		now, err = d.unusedTables()
		unused = slices.DeleteFunc(unused, func(name string) bool { return !slices.Contains(now, name) })
	}
	if err != nil {
		return err
	}
	return d.dir.sync()
}

// unusedTables includes those that are still being written.
func (d *database) unusedTables() ([]string, error) {
	names, listErr := d.dir.fs.List(d.dir.path)
	levels, err := d.db.SSTables()
	used := map[uint64]bool{}
	for _, table := range slices.Concat(levels...) {
		used[uint64(table.BackingSSTNum)] = true
	}
	return slices.DeleteFunc(names, func(name string) bool { return !tableFile.matches(name) || used[tableFile.number(name)] }), errors.Join(listErr, err)
}
