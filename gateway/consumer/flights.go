package consumer

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
)

// flights are a consumer's messages in flight. The maps are nil while there are none.
type flights struct {
	bySeq map[uint64]*flight
	hands map[uint64]*hand // by worker
	due   int64            // no timeout is earlier
	bytes int64            // their [queue.Cost]
}

// A hand is what one worker has, in the order in which it was dealt.
type hand struct {
	first, last *flight
	count       int
	bytes       int64
}

// A flight is a message that a worker has.
type flight struct {
	Message

	// sequential says that its worker has set no limit, and is taken to work on one message at a time.
	// The timeout then runs only for the first in hand, from when the one before it was answered.
	sequential bool
	// excused says that its worker has failed with other messages in hand, so this delivery spends no attempt.
	excused bool

	ended       bool
	consumer    *consumer
	bundle      *bundle
	sibling     *flight // the next in that
	prev, next  *flight // in its hand
	left, right *flight // among those of its message
}

func (fs *flights) add(f *flight) {
	if fs.bySeq == nil {
		fs.bySeq, fs.hands = map[uint64]*flight{}, map[uint64]*hand{}
	}
	h := fs.hands[f.Worker]
	if h == nil {
		h = &hand{first: f}
		fs.hands[f.Worker] = h
	} else {
		f.prev, h.last.next = h.last, f
	}
	h.last = f
	h.count++
	h.bytes, fs.bytes = h.bytes+queue.Cost(f.Size), fs.bytes+queue.Cost(f.Size)
	fs.bySeq[f.Seq], fs.due = f, queue.Earliest(fs.due, f.Until)
}

func (fs *flights) remove(f *flight) {
	h := fs.hands[f.Worker]
	if f.prev != nil {
		f.prev.next = f.next
	} else {
		h.first = f.next
	}
	if f.next != nil {
		f.next.prev = f.prev
	} else {
		h.last = f.prev
	}
	h.count--
	h.bytes, fs.bytes = h.bytes-queue.Cost(f.Size), fs.bytes-queue.Cost(f.Size)
	delete(fs.bySeq, f.Seq)
	if h.count == 0 {
		delete(fs.hands, f.Worker)
	}
	if len(fs.bySeq) == 0 {
		*fs = flights{}
	}
}

// held returns how many messages a worker has.
func (fs *flights) held(worker uint64) int {
	if h := fs.hands[worker]; h != nil {
		return h.count
	}
	return 0
}

// accepts reports whether a worker's hand can take a message. A suspect is alone in its hand.
func (fs *flights) accepts(worker uint64, suspect bool) bool {
	h := fs.hands[worker]
	return h == nil || !suspect && !h.first.suspect
}

func (fs *flights) workers() []uint64 {
	return slices.Sorted(maps.Keys(fs.hands))
}

// of returns a worker's hand as a list.
func (fs *flights) of(worker uint64) (list []*flight) {
	if h := fs.hands[worker]; h != nil {
		for f := h.first; f != nil; f = f.next {
			list = append(list, f)
		}
	}
	return list
}

// late returns the flights whose timeout is over, by worker, and works out when the next one is.
func (fs *flights) late(now int64) (late [][]*flight) {
	if fs.due == 0 || fs.due > now {
		return nil
	}
	fs.due = 0
	for _, worker := range fs.workers() {
		var list []*flight
		for f := fs.hands[worker].first; f != nil; f = f.next {
			if f.Until <= now {
				list = append(list, f)
				continue
			}
			fs.due = queue.Earliest(fs.due, f.Until)
			if f.sequential {
				break
			}
		}
		if list != nil {
			late = append(late, list)
		}
	}
	return late
}
