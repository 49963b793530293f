package fanout

import (
	"slices"
	"sync"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A feed is the messages in the tail that one set of patterns selects, chained in order.
// All subscriptions to that set share it, so a message is routed once however many they are.
type feed struct {
	patterns  subject.Set
	payer     fair.Payer // its first subscriber
	users     int
	followers int // among the users
	last      *link
	cut       uint64 // the position of its newest link that has been cut
	erased    uint64 // the position by which an erasure last took something that it selects

	// Subscriptions join waiting under the hub's read lock, so they need one more.
	mu      sync.Mutex
	waiting []*place // those that have been given the whole chain
	round   *round   // the latest that its subscriptions may share
}

// owes reports whether a subscription has yet to pass some link of f. The caller holds the hub's write lock.
func (f *feed) owes() bool {
	return len(f.waiting) < f.users
}

// A link stands for one message in one feed. It outlives its item, and then still
// says where a subscription that fell behind has to start.
type link struct {
	item     *item // nil once it is cut
	next     *link
	feed     *feed
	position uint64
	after    uint64 // the head's seq just before this message
}

// feeds is the index of subscriptions. It changes only under the hub's write lock.
type feeds struct {
	byKey   map[string]*feed
	index   subject.Index[*feed]
	shapes  shapes
	matched []*feed  // scratch space of route
	hidden  []func() // undoes what hideMissed has done
}

func (fs *feeds) join(patterns subject.Set, payer fair.Payer) (*feed, error) {
	key := patterns.Key()
	f := fs.byKey[key]
	if f == nil {
		if err := fs.shapes.add(payer, patterns); err != nil {
			return nil, err
		}
		if fs.byKey == nil {
			fs.byKey = make(map[string]*feed)
		}
		f = &feed{patterns: patterns, payer: payer}
		fs.byKey[key] = f
		for _, p := range patterns {
			fs.index.Add(p, f)
		}
	}
	f.users++
	return f, nil
}

func (fs *feeds) leave(p *place) {
	f := p.feed
	if p.next == nil {
		moved := f.waiting[len(f.waiting)-1]
		f.waiting[p.slot], moved.slot = moved, p.slot
		f.waiting[len(f.waiting)-1] = nil
		f.waiting = f.waiting[:len(f.waiting)-1]
	}
	f.users--
	if f.users == 0 {
		delete(fs.byKey, f.patterns.Key())
		fs.shapes.remove(f.payer, f.patterns)
		for _, pattern := range f.patterns {
			fs.index.Remove(pattern, f)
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
		*l = link{item: it, feed: f, position: it.Position, after: after}
		if f.last != nil && f.last.item != nil {
			f.last.next = l
		}
		f.last = l

		for _, p := range f.waiting {
			p.next = l
			if p.idle {
				p.idle = false
				woken = append(woken, p.waker)
			}
		}
		clear(f.waiting)
		f.waiting = f.waiting[:0]
	}
	clear(fs.matched)
	return woken
}

// hideMissed keeps route from the feeds of a subject that have had a link cut since a position, until showAll.
// If no subscription has moved since then, all of theirs will fall behind and have no use for later links.
func (fs *feeds) hideMissed(name subject.Subject, since uint64) {
	fs.hidden = fs.index.Hide(fs.hidden, name, func(f *feed) bool { return f.cut > since })
}

func (fs *feeds) showAll() {
	for _, undo := range slices.Backward(fs.hidden) {
		undo()
	}
	fs.hidden = nil
}

// A place is where one subscription stands in its feed. The hub's lock guards it, and the
// subscription's drainer may move it under the read lock.
type place struct {
	feed  *feed
	waker push.Waker
	next  *link // the first message owed; nil while it waits in its feed
	slot  int32 // its index in feed.waiting
	idle  bool  // the last Drain said Idle, so the next message must wake it
}

// pass moves p to just after l.
func (p *place) pass(l *link) {
	p.next = l.next
	if p.next == nil {
		p.standAtHead()
	}
}

// standAtHead drops what p is owed and leaves it to be given the next message of its feed.
// It must not be waiting already.
func (p *place) standAtHead() {
	p.feed.mu.Lock()
	defer p.feed.mu.Unlock()
	p.next, p.slot = nil, int32(len(p.feed.waiting))
	p.feed.waiting = append(p.feed.waiting, p)
}

// missedMessage reports whether a message was evicted before p had passed it.
func (p *place) missedMessage() bool {
	return p.next != nil && p.next.item == nil
}

// giveUpSpared has p miss a message that the tail has only spared. The versions of the snapshots that
// go with that one are gone, so only a subscription that sends nothing but updates can use it.
func (p *place) giveUpSpared(t *tail) {
	if l := p.next; l != nil && l.item != nil && l.position <= t.evicted {
		p.next = &link{position: l.position, after: l.after}
	}
}
