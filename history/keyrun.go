package history

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// A keyRun is the index of a stretch of the log of keys, from the end of the run before it. It is written once, in
// order. A key that is removed stays in its filter and its hints, which then lead to a record that lacks it.
type keyRun struct {
	end    uint64 // the number of its last record
	count  uint64 // of the keys that are left
	filter keyFilter
}

// The parts of a run, as they are stored.
const (
	runCount  = iota // end: count
	runFilter        // end: filter
	runPage          // end, the last hint: hints, in order
)

// A hint is the first bytes of an id, and the number of its record.
type hint struct {
	prefix uint32
	number uint64
}

// hintsPerPage is above keysPerRecord, so no two pages end in the same hint.
const hintsPerPage = 128

func prefixOf(id entry.Digest) uint32 {
	return binary.BigEndian.Uint32(id[:])
}

func (h hint) appendTo(dst []byte) []byte {
	return binary.AppendUvarint(binary.BigEndian.AppendUint32(dst, h.prefix), h.number)
}

func runKey(part byte, end uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{tableKeyRuns, part}, end)
}

func pageKey(end uint64, last hint) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(runKey(runPage, end), last.prefix), last.number)
}

func (r *keyRun) loadFilter(it *pebble.Iterator) error {
	key := runKey(runFilter, r.end)
	stored := record.Reader{Damaged: true}
	if it.SeekGE(key) && bytes.Equal(it.Key(), key) {
		stored = recordAt(it)
	}
	r.filter = bytes.Clone(stored.Rest)
	stored.Damaged = stored.Damaged || len(r.filter) < filterBlockBytes
	return cmp.Or(it.Error(), check(&stored, key))
}

// appendHinted appends the numbers that a run has for a prefix.
func (b *keyBatch) appendHinted(numbers []uint64, run *keyRun, prefix uint32) []uint64 {
	// Runs are written only to a batch that is readable, so any other can be spared that cost.
	var source pebble.Reader = b.db
	if b.batch.Indexed() {
		source = b.batch
	}
	it, err := source.NewIter(&pebble.IterOptions{LowerBound: pageKey(run.end, hint{prefix: prefix}), UpperBound: runKey(runPage, run.end+1)})
	if err != nil {
		b.fail(err)
		return numbers
	}
	var h hint
	for valid := it.First(); valid; valid = h.prefix <= prefix && it.Next() {
		r := recordAt(it)
		for r.More() && h.prefix <= prefix {
			var first [4]byte
			copy(first[:], r.Bytes(uint64(len(first))))
			h = hint{binary.BigEndian.Uint32(first[:]), r.Uint()}
			if h.prefix == prefix {
				numbers = append(numbers, h.number)
			}
		}
		b.fail(check(&r, it.Key()))
	}
	b.fail(errors.Join(it.Error(), it.Close()))
	return numbers
}

// A runBuilder gathers the keys of a new run, in the order of the log.
type runBuilder struct {
	filter  keyFilter
	numbers []uint64
	order   []uint64 // for each key its prefix, above its place in numbers; plain integers sort fastest
}

func newRunBuilder(keys int) *runBuilder {
	return &runBuilder{newKeyFilter(keys), make([]uint64, 0, keys), make([]uint64, 0, keys)}
}

func (r *runBuilder) add(id entry.Digest, number uint64) {
	r.filter.add(new(probeFor(id)))
	r.order = append(r.order, uint64(prefixOf(id))<<32|uint64(len(r.numbers)))
	r.numbers = append(r.numbers, number)
}

func (b *keyBatch) writeRun(built *runBuilder, end uint64) *keyRun {
	b.makeReadable()
	run := &keyRun{end: end, count: uint64(len(built.numbers)), filter: built.filter}
	b.set(runKey(runCount, end), record.AppendUints(b.scratch[:0], run.count))
	b.set(runKey(runFilter, end), append(b.scratch[:0], run.filter...))
	slices.Sort(built.order)
	for keys := range slices.Chunk(built.order, hintsPerPage) {
		var last hint
		page := b.scratch[:0]
		for _, key := range keys {
			last = hint{uint32(key >> 32), built.numbers[uint32(key)]}
			page = last.appendTo(page)
		}
		b.set(pageKey(end, last), page)
	}
	return run
}

func (b *keyBatch) deleteRun(run *keyRun) {
	b.delete(runKey(runCount, run.end))
	b.delete(runKey(runFilter, run.end))
	b.deleteRange(runKey(runPage, run.end), runKey(runPage, run.end+1))
}

// sealRun makes a run of the recent keys.
func (b *keyBatch) sealRun() {
	built := newRunBuilder(b.keys.recent.count)
	b.keys.recent.drain(built.add)
	b.keys.runs = append(b.keys.runs, b.writeRun(built, b.state.keyRecords))
}

// shrinkRun notes that a record has lost some keys, and deletes its run if they were the last.
func (b *keyBatch) shrinkRun(number, removed uint64) {
	i := b.keys.runOf(number)
	if i == len(b.keys.runs) {
		return
	}
	run := b.keys.runs[i]
	run.count -= removed
	if run.count > 0 {
		b.set(runKey(runCount, run.end), record.AppendUints(b.scratch[:0], run.count))
		return
	}
	b.deleteRun(run)
	b.keys.runs = slices.Delete(b.keys.runs, i, i+1)
}

// joinSparseRuns makes one run of the first two neighbours that have few keys left. Otherwise a few long-lived
// keys among many brief ones would keep any number of runs, and each run costs memory, and time at every lookup.
func (b *keyBatch) joinSparseRuns() {
	x := b.keys
	for i := range len(x.runs) - 1 {
		first, second := x.runs[i], x.runs[i+1]
		keys := int(first.count + second.count)
		if keys > keysPerRun/2 {
			continue
		}
		built := newRunBuilder(keys)
		b.iterate(keyLogKey(x.before(i)+1), keyLogKey(second.end+1), func(it *pebble.Iterator) error { return eachLogged(it, built.add) })
		b.deleteRun(first)
		b.deleteRun(second)
		x.runs = slices.Replace(x.runs, i, i+2, b.writeRun(built, second.end))
		return
	}
}
