package consumer

import (
	"github.com/tidegate/tidegate/history"
)

// A flightStore is the flights of all consumers: by message in memory, and in bundles on disk.
type flightStore struct {
	bySeq   map[uint64]*flight // the first of a message's flights
	changed []*bundle          // in this batch
}

// maxBundle bounds the flights of a bundle, and so what is written again when one of them changes.
const maxBundle = 32

// A bundle is the flights that one entry has dealt to one worker, less those that have ended. They share
// a record, so a busy worker costs the store a few writes for many messages.
type bundle struct {
	consumer     uint64
	receipt, seq uint64  // of the flight that began it
	first        *flight // the others follow by their sibling
	dealt        uint8
	changed      bool // since it was last stored
	stored       bool
}

func (b *bundle) address() history.Address {
	return history.Address{Kind: history.InFlight, Owner: b.consumer, A: b.receipt, B: b.seq}
}

// begin puts f into its worker's hand. It joins the bundle of the flight before it, if that has a receipt past since.
func (s *flightStore) begin(f *flight, since uint64) {
	s.add(f)
	if before := f.prev; before != nil && before.Receipt > since && before.sibling == nil && before.bundle.dealt < maxBundle {
		f.bundle, before.sibling = before.bundle, f
	} else {
		f.bundle = &bundle{consumer: f.consumer.id(), receipt: f.Receipt, seq: f.Seq, first: f}
	}
	f.bundle.dealt++
	s.touch(f)
}

// add is begin for a flight that has its bundle.
func (s *flightStore) add(f *flight) {
	f.consumer.flights.add(f)
	if f.right = s.bySeq[f.Seq]; f.right != nil {
		f.right.left = f
	}
	s.bySeq[f.Seq] = f
}

// touch must go with each change of a flight.
func (s *flightStore) touch(f *flight) {
	if b := f.bundle; !b.changed {
		b.changed, s.changed = true, append(s.changed, b)
	}
}

// end undoes begin, and lets go of the message if this was its last flight.
func (s *flightStore) end(batch *history.Batch, f *flight) {
	f.consumer.flights.remove(f)
	f.ended = true
	s.touch(f)
	if f.right != nil {
		f.right.left = f.left
	}
	switch {
	case f.left != nil:
		f.left.right = f.right
	case f.right != nil:
		s.bySeq[f.Seq] = f.right
	default:
		delete(s.bySeq, f.Seq)
		batch.Release(f.Seq)
	}
}

// store writes the bundles that have changed.
func (s *flightStore) store(batch *history.Batch) {
	for _, b := range s.changed {
		b.changed = false
		b.dropEnded()
		if b.first != nil {
			b.stored = true
			batch.Put(b.address(), b)
		} else if b.stored {
			batch.Remove(b.address())
		}
	}
	s.changed = nil
}

func (b *bundle) dropEnded() {
	for link := &b.first; *link != nil; {
		if f := *link; f.ended {
			*link = f.sibling
		} else {
			link = &f.sibling
		}
	}
}
