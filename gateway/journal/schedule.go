package journal

import (
	"container/heap"

	"github.com/tidegate/tidegate/internal/fair"
)

// An entry costs its size, and something for being applied at all.
const (
	entryCost  = 384
	groupCost  = 1 << 20   // for the payers' entries, and as much again for the server's; a dearer entry goes alone
	sharedCost = 128 << 10 // what one lane may put into a group that others wait for
)

type laneKey struct {
	payer  fair.Payer
	urgent bool
}

// A lane is entries of one payer that keep their order.
type lane struct {
	laneKey
	twin *lane // the payer's other lane, if it has one

	// Of all that is accepted and not yet answered.
	held       int64
	unanswered int

	waiting []proposal
	served  int64  // where on the schedule's clock its next entry starts
	index   int    // among the schedule's lanes, while it has something waiting
	group   uint64 // the last that it had entries in
	put     int64  // into that group
}

func (p *proposal) cost() int64 {
	return p.size + entryCost
}

// ahead returns the lane whose first entry must go before l's. An urgent entry may pass its payer's others, but none may pass it.
func (l *lane) ahead() *lane {
	if u := l.twin; u != nil && u.urgent && len(u.waiting) > 0 && u.waiting[0].number < l.waiting[0].number {
		return u
	}
	return l
}

// A schedule decides which entries make up the next group. It is fair queueing: each lane that has
// something waiting is served the same cost, so one that asks for little goes first.
//
// The server's own entries, such as claims, leases and revocations, have a part of each group to themselves.
// They are few, since whatever proposes one waits for it.
type schedule struct {
	lanes  laneHeap // the payers', by when their first entries would be done
	own    [2]*lane // the server's urgent and other lane, while they have something waiting
	clock  int64    // the latest start of an entry that was taken
	owed   *lane    // its turn had come when the last group had no room, so it opens the next
	groups uint64
	last   int // entries in the last group
}

func (s *schedule) empty() bool {
	return len(s.lanes) == 0 && s.own == [2]*lane{}
}

func (s *schedule) add(p proposal) {
	l := p.lane
	l.waiting = append(l.waiting, p)
	switch {
	case len(l.waiting) > 1:
	case l.payer.Kind != fair.Server:
		l.served = max(l.served, s.clock)
		heap.Push(&s.lanes, l)
	case l.urgent:
		s.own[0] = l
	default:
		s.own[1] = l
	}
}

func (s *schedule) nextGroup() []proposal {
	if s.empty() {
		return nil
	}
	s.groups++
	group := s.takeOwn(make([]proposal, 0, s.last))
	group = s.takePayers(group)
	s.last = len(group)
	return group
}

func (s *schedule) takeOwn(group []proposal) []proposal {
	var cost int64
	for i, l := range s.own {
		for s.own[i] != nil && cost < groupCost {
			cost += l.waiting[0].cost()
			group = append(group, l.takeFirst())
			if len(l.waiting) == 0 {
				s.own[i] = nil
			}
		}
	}
	return group
}

// takePayers ends the group at the first entry that would make those before it wait long.
func (s *schedule) takePayers(group []proposal) []proposal {
	var cost int64
	mixed := len(group) > 0
	for len(s.lanes) > 0 && cost < groupCost {
		l, owed := s.lanes[0], s.owed != nil
		if owed {
			l, s.owed = s.owed, nil
		}
		l = l.ahead()
		if l.group != s.groups {
			l.group, l.put = s.groups, 0
			mixed = mixed || cost > 0
		}
		next := l.waiting[0].cost()
		tooMuch := cost+next > groupCost || mixed && l.put+next > sharedCost
		if tooMuch && !owed && len(group) > 0 {
			if l.put == 0 {
				s.owed = l
			}
			break
		}
		cost, l.put = cost+next, l.put+next
		s.clock, l.served = max(s.clock, l.served), l.served+next
		group = append(group, l.takeFirst())
		if len(l.waiting) == 0 {
			heap.Remove(&s.lanes, l.index)
		} else {
			heap.Fix(&s.lanes, l.index)
		}
	}
	return group
}

func (l *lane) takeFirst() proposal {
	p := l.waiting[0]
	l.waiting[0], l.waiting = proposal{}, l.waiting[1:]
	return p
}

type laneHeap []*lane

func (h laneHeap) Len() int { return len(h) }

func (h laneHeap) Less(i, j int) bool {
	a, b := &h[i].waiting[0], &h[j].waiting[0]
	if done, other := h[i].served+a.cost(), h[j].served+b.cost(); done != other {
		return done < other
	}
	return a.number < b.number
}

func (h laneHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *laneHeap) Push(x any) {
	l := x.(*lane)
	l.index, *h = len(*h), append(*h, l)
}

func (h *laneHeap) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return l
}
