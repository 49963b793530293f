package history

import (
	"hash/maphash"
	"slices"

	"github.com/tidegate/tidegate/internal/entry"
)

// recentKeys are the ids that are in no run yet. In a map, each new one would cost two fetches
// from far memory. Here the search touches only four bytes a slot, and the id goes to the end of a list.
type recentKeys struct {
	list  []loggedID // in the order of the log
	slots []uint32   // by hash, with linear probing: a tag, and a place in list plus one; at most half are used
	count int        // of those in list that are not removed

	fetched uint32 // means nothing, but keeps the compiler from dropping the reads of fetch
}

type loggedID struct {
	id     entry.Digest
	number uint64 // of its record; zero once it is removed
}

// placeMask has the bits of a slot that hold a place. They suffice for four times keysPerRun.
const placeMask = 1<<22 - 1

// recentSeed keeps a publisher from choosing ids that crowd together.
var recentSeed = maphash.MakeSeed()

// fetch brings the slots of the items' keys into the processor's cache. That waits
// for memory about once for them all, where the searches would each wait in turn.
func (r *recentKeys) fetch(items []entry.Item) {
	for i := 0; i < len(items) && len(r.slots) > 0; i++ {
		if key := items[i].Key; key != nil {
			r.fetched += r.slots[maphash.Comparable(recentSeed, key.ID)&uint64(len(r.slots)-1)]
		}
	}
}

// search returns the id in the list, or else the free slot for it and its tag.
func (r *recentKeys) search(id entry.Digest) (found *loggedID, free *uint32, tag uint32) {
	if len(r.slots) == 0 {
		return nil, nil, 0
	}
	hash := maphash.Comparable(recentSeed, id)
	tag = uint32(hash>>32) &^ placeMask
	for i := hash; ; i++ {
		slot := &r.slots[i&uint64(len(r.slots)-1)]
		if *slot == 0 {
			return nil, slot, tag
		}
		if *slot&^placeMask != tag {
			continue
		}
		found = &r.list[*slot&placeMask-1]
		if found.id == id && found.number != 0 {
			return found, nil, 0
		}
	}
}

// number returns that of an id's record, or zero.
func (r *recentKeys) number(id entry.Digest) uint64 {
	found, _, _ := r.search(id)
	if found == nil {
		return 0
	}
	return found.number
}

// add replaces the id, if it is there.
func (r *recentKeys) add(id entry.Digest, number uint64) {
	if len(r.list) == len(r.slots)/2 {
		r.resize()
	}
	found, free, tag := r.search(id)
	if found != nil {
		found.number = number
		return
	}
	r.list = append(r.list, loggedID{id, number})
	*free = tag | uint32(len(r.list))
	r.count++
}

// resize drops the removed ids, and leaves room for at least half as many more as there are.
func (r *recentKeys) resize() {
	kept := slices.DeleteFunc(r.list, func(l loggedID) bool { return l.number == 0 })
	room := 64
	for room < len(kept)+len(kept)/2 {
		room *= 2
	}
	*r = recentKeys{list: make([]loggedID, 0, room), slots: make([]uint32, 2*room)}
	for _, l := range kept {
		r.add(l.id, l.number)
	}
}

func (r *recentKeys) remove(id entry.Digest) {
	found, _, _ := r.search(id)
	if found != nil {
		found.number = 0
		r.count--
	}
	if r.count == 0 {
		*r = recentKeys{}
	}
}

// drain visits each id in order, and removes them all.
func (r *recentKeys) drain(visit func(id entry.Digest, number uint64)) {
	for _, l := range r.list {
		if l.number != 0 {
			visit(l.id, l.number)
		}
	}
	clear(r.slots)
	r.list, r.count = r.list[:0], 0
}
