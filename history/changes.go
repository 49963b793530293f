package history

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
)

// changes is what all parts of a [Batch] write to: Pebble's batch, and the totals that go with it.
// Its methods keep the first error.
type changes struct {
	db           *pebble.DB
	batch        *pebble.Batch
	it           *pebble.Iterator // made by the first read
	finder       *pebble.Iterator // likewise, for a read in the middle of another
	postings     []Posting        // not yet in batch
	held         heldWork         // likewise
	state        State
	digest       *digest
	key, scratch []byte
	durable      bool // it holds something that may not be told to anyone before it is synced
	err          error
}

// set takes over value as the scratch space for the next one.
func (c *changes) set(key, value []byte) {
	c.setIn(c.batch, key, value)
}

func (c *changes) setIn(batch *pebble.Batch, key, value []byte) {
	c.fail(batch.Set(key, value, nil))
	c.digest.add(key, value)
	c.scratch = value
}

func (c *changes) delete(key []byte) {
	c.deleteIn(c.batch, key)
}

func (c *changes) deleteIn(batch *pebble.Batch, key []byte) {
	c.fail(batch.Delete(key, nil))
	c.digest.add(key, nil)
}

func (c *changes) deleteRange(lower, upper []byte) {
	c.writeHeld()
	c.fail(c.batch.DeleteRange(lower, upper, nil))
	c.digest.add(lower, upper)
}

func (c *changes) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// iterate lends f an iterator over the store as this batch has left it, from lower up
// to but not including upper.
func (c *changes) iterate(lower, upper []byte, f func(it *pebble.Iterator) error) {
	c.iterateWith(&c.it, lower, upper, f)
}

func (c *changes) iterateWith(it **pebble.Iterator, lower, upper []byte, f func(it *pebble.Iterator) error) {
	c.makeReadable()
	if c.err != nil {
		return
	}
	options := &pebble.IterOptions{LowerBound: lower, UpperBound: upper, UseL6Filters: true}
	if *it != nil {
		(*it).SetOptions(options)
	} else {
		*it, c.err = c.batch.NewIter(options)
	}
	if c.err != nil {
		return
	}
	c.fail(errors.Join(f(*it), (*it).Error()))
}

// makeReadable lets the batch read its own changes. Only one that reads pays for that.
func (c *changes) makeReadable() {
	c.post()
	if !c.batch.Indexed() {
		indexed := c.db.NewIndexedBatch()
		c.fail(errors.Join(indexed.Apply(c.batch, nil), c.batch.Close()))
		c.batch = indexed
	}
}

func (c *changes) get(key []byte, read func(*record.Reader)) (found bool) {
	c.iterate(nil, nil, func(it *pebble.Iterator) error {
		found = it.SeekPrefixGE(key)
		if !found {
			return nil
		}
		r := recordAt(it)
		read(&r)
		return check(&r, key)
	})
	return found
}

// peek reads a value into the scratch space.
func (c *changes) peek(key []byte) (found bool) {
	c.makeReadable()
	value, closer, err := c.batch.Get(key)
	if err == nil {
		c.scratch, found = append(c.scratch[:0], value...), true
		err = closer.Close()
	}
	if !errors.Is(err, pebble.ErrNotFound) {
		c.fail(err)
	}
	return found
}

// post writes what was held back. The postings are sorted, since Pebble finds the place
// of a key far sooner when it comes just after the last one.
func (c *changes) post() {
	c.writeHeld()
	slices.SortFunc(c.postings, func(x, y Posting) int { return cmp.Or(cmp.Compare(x.Subject, y.Subject), cmp.Compare(x.Seq, y.Seq)) })
	for _, p := range c.postings {
		c.key = appendIndexKey(c.key[:0], p.Subject, p.Seq)
		c.set(c.key, p.appendTo(c.scratch[:0]))
	}
	c.postings = c.postings[:0]
}
