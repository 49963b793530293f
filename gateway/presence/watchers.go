package presence

import (
	"container/list"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/subject"
)

// calm is how long a count must have differed from the reported one, unless it is of a subject's first watcher.
// So a storm of joins costs a message a second, and a view that subscribes again costs none.
const calm = time.Second

// watchers are the numbers of this node's subscriptions, by the subjects that show them.
type watchers struct {
	counts        map[subject.Subject]*count
	urgent, later *list.List // of the counts that differ from what was reported, by when they are due
}

type count struct {
	name              subject.Subject
	current, reported int // which is unknown after a report has failed
	changed           time.Time

	queue *list.List // nil unless it waits in one
	place *list.Element
	due   time.Time
}

const unknown = -1

func newWatchers() watchers {
	return watchers{counts: map[subject.Subject]*count{}, urgent: list.New(), later: list.New()}
}

// Watch adds a subscription to each of the named counts or, with a change of -1, takes one away.
func (r *Reporter) Watch(names []subject.Subject, change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, name := range names {
		r.watchers.add(name, change, now)
	}
}

// Unwatched returns those of the names that have no count on this node.
func (r *Reporter) Unwatched(names []subject.Subject) []subject.Subject {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(names), func(name subject.Subject) bool { return r.watchers.counts[name] != nil })
}

func (w *watchers) add(name subject.Subject, change int, now time.Time) {
	c := w.count(name)
	c.current, c.changed = c.current+change, now
	switch {
	case c.current == c.reported:
		w.settle(c)
	case c.reported <= 0:
		c.wait(w.urgent, time.Time{})
	case c.queue == nil:
		c.wait(w.later, now.Add(calm))
	}
}

func (w *watchers) count(name subject.Subject) *count {
	if w.counts[name] == nil {
		w.counts[name] = &count{name: name}
	}
	return w.counts[name]
}

func (w *watchers) resend(name subject.Subject) {
	c := w.count(name)
	c.reported = unknown
	c.wait(w.urgent, time.Time{})
}

// take returns the counts that are due, and takes them as reported.
func (w *watchers) take(now time.Time) map[subject.Subject]uint64 {
	changes := map[subject.Subject]uint64{}
	for _, queue := range []*list.List{w.urgent, w.later} {
		for queue.Len() > 0 && len(changes) < state.MaxPresenceChanges {
			c := queue.Front().Value.(*count)
			if c.due.After(now) {
				break
			}
			if c.current == 0 && now.Sub(c.changed) < calm { // its last watcher may be about to subscribe again
				c.wait(w.later, now.Add(calm))
				continue
			}
			changes[c.name], c.reported = uint64(c.current), c.current
			w.settle(c)
		}
	}
	return changes
}

// settle follows when a count has become the same as the reported one.
func (w *watchers) settle(c *count) {
	c.leaveQueue()
	if c.current == 0 {
		delete(w.counts, c.name)
	}
}

func (w *watchers) any() bool {
	return len(w.counts) > 0
}

func (c *count) wait(queue *list.List, due time.Time) {
	if c.queue != queue || c.due != due {
		c.leaveQueue()
		c.queue, c.place, c.due = queue, queue.PushBack(c), due
	}
}

func (c *count) leaveQueue() {
	if c.queue != nil {
		c.queue.Remove(c.place)
		c.queue, c.place = nil, nil
	}
}
