package fanout

import (
	"sync"

	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A feed is the messages in the tail that one set of patterns selects, chained in order.
// All subscriptions to that set share it, so a message is routed once however many they are.
type feed struct {
	patterns subject.Set
	users    int
	last     *link

	// Subscriptions join waiting under the hub's read lock, so they need one more.
	mu      sync.Mutex
	waiting []*Subscription // those that have been given the whole chain
}

// A link is the place of one message in one feed. It outlives its item, and then still
// says where a subscription that fell behind has to start.
type link struct {
	item     *item // nil once evicted
	next     *link
	position uint64
	after    uint64 // the head's seq just before this message
}

// feeds is the index of subscriptions. It changes only under the hub's write lock.
type feeds struct {
	byKey   map[string]*feed
	index   subject.Index[*feed]
	matched []*feed // scratch space of route
}

func (fs *feeds) join(patterns subject.Set) *feed {
	key := patterns.Key()
	f := fs.byKey[key]
	if f == nil {
		if fs.byKey == nil {
			fs.byKey = make(map[string]*feed)
		}
		f = &feed{patterns: patterns}
		fs.byKey[key] = f
		for _, p := range patterns {
			fs.index.Add(p, f)
		}
	}
	f.users++
	return f
}

func (fs *feeds) leave(s *Subscription) {
	f := s.feed
	if s.next == nil {
		moved := f.waiting[len(f.waiting)-1]
		f.waiting[s.slot], moved.slot = moved, s.slot
		f.waiting[len(f.waiting)-1] = nil
		f.waiting = f.waiting[:len(f.waiting)-1]
	}
	f.users--
	if f.users == 0 {
		delete(fs.byKey, f.patterns.Key())
		for _, p := range f.patterns {
			fs.index.Remove(p, f)
		}
	}
}

// route links it into every feed that selects it, and appends to woken the subscriptions
// that were idle until now. after is the head's seq before it.
func (fs *feeds) route(it *item, after uint64, woken []push.Waker) []push.Waker {
	fs.matched = fs.index.Match(fs.matched[:0], it.Subject)
	it.links = make([]link, len(fs.matched))
	for i, f := range fs.matched {
		if f.last != nil && f.last.item == it {
			continue // matched by a second pattern of the same set
		}
		l := &it.links[i]
		*l = link{item: it, position: it.Position, after: after}
		if f.last != nil && f.last.item != nil {
			f.last.next = l
		}
		f.last = l

		for _, s := range f.waiting {
			s.next = l
			if s.idle {
				s.idle = false
				woken = append(woken, s.waker)
			}
		}
		clear(f.waiting)
		f.waiting = f.waiting[:0]
	}
	clear(fs.matched)
	return woken
}

// standAtHead drops what s is owed and leaves it to be given the next message of its feed.
// The caller holds the hub's lock, for reading at least, and s is not waiting already.
func (s *Subscription) standAtHead() {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	s.next, s.slot = nil, len(s.feed.waiting)
	s.feed.waiting = append(s.feed.waiting, s)
}
