package history

import (
	"cmp"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
)

// keysPerRun is how many recent keys make a run. Apply depends on it, so only tests change it.
var keysPerRun = 1 << 18

// A keyIndex finds the record of the log that has an idempotency key. Memory has the recent ids, and of
// the others only the filters of their runs. So a new key seldom costs a read. Only the writer uses it.
type keyIndex struct {
	runs   []*keyRun  // oldest first
	recent recentKeys // those past the last run
	logged uint64     // keys in all
}

func (x *keyIndex) add(id entry.Digest, number uint64) {
	x.recent.add(id, number)
	x.logged++
}

func (x *keyIndex) remove(id entry.Digest, number uint64) {
	x.logged--
	if number > x.sealed() {
		x.recent.remove(id)
	}
}

// sealed returns the number of the last record that is in a run.
func (x *keyIndex) sealed() uint64 {
	return x.before(len(x.runs))
}

// before returns the number after which the records of a run begin.
func (x *keyIndex) before(run int) uint64 {
	if run == 0 {
		return 0
	}
	return x.runs[run-1].end
}

// runOf returns the place of the run that covers a record, or len(x.runs) for a recent one.
func (x *keyIndex) runOf(number uint64) int {
	i, _ := slices.BinarySearchFunc(x.runs, number, func(r *keyRun, number uint64) int { return cmp.Compare(r.end, number) })
	return i
}

func (x *keyIndex) load(it *pebble.Iterator) error {
	*x = keyIndex{}
	it.SetBounds([]byte{tableKeyRuns, runCount}, []byte{tableKeyRuns, runCount + 1})
	for it.First(); it.Valid(); it.Next() {
		r := recordAt(it)
		run := &keyRun{end: seqOf(it.Key()), count: r.Uint()}
		if err := check(&r, it.Key()); err != nil {
			return err
		}
		x.runs, x.logged = append(x.runs, run), x.logged+run.count
	}
	if err := it.Error(); err != nil {
		return err
	}

	boundTable(it, tableKeyRuns)
	for _, run := range x.runs {
		if err := run.loadFilter(it); err != nil {
			return err
		}
	}
	it.SetBounds(keyLogKey(x.sealed()+1), keyLogKey(maxSeq))
	return eachLogged(it, x.add)
}

// eachLogged visits the ids in the records of the log that are within the iterator's bounds.
func eachLogged(it *pebble.Iterator, visit func(id entry.Digest, number uint64)) error {
	for it.First(); it.Valid(); it.Next() {
		r, number := recordAt(it), seqOf(it.Key())
		for id := range loggedKeys(&r) {
			visit(id, number)
		}
		if err := check(&r, it.Key()); err != nil {
			return err
		}
	}
	return it.Error()
}

// candidates returns the numbers of the records that may have an id.
func (b *keyBatch) candidates(id entry.Digest) (numbers []uint64) {
	number := b.keys.recent.number(id)
	if number != 0 {
		return []uint64{number}
	}
	probe := probeFor(id)
	for _, run := range b.keys.runs {
		if run.filter.mayHave(&probe) {
			numbers = b.appendHinted(numbers, run, prefixOf(id))
		}
	}
	return numbers
}
