package recent

import (
	"container/list"
	"slices"
	"time"
)

// The limits of each history.
const (
	eventsPerUser = 20
	maxBytes      = 4 << 20
	maxAge        = 24 * time.Hour
)

// A history is the events of one sort. A user who has the most that one may loses their
// own oldest, so a flood takes no more from the others than its first few events did.
type history struct {
	all    list.List           // of *event, oldest first
	byUser map[string][]*event // likewise
	bytes  int
}

// add puts e in place of any earlier event that is alike, and counts that one in.
func (h *history) add(e *event, now int64) {
	h.expire(now)
	e.Time, e.FirstTime, e.Count = now, now, 1
	own := h.byUser[e.user]
	switch i := slices.IndexFunc(own, func(other *event) bool { return other.likeness == e.likeness }); {
	case i >= 0:
		e.FirstTime, e.Count = own[i].FirstTime, own[i].Count+1
		h.remove(own[i])
	case len(own) == eventsPerUser:
		h.remove(own[0])
	}

	if h.byUser == nil {
		h.byUser = map[string][]*event{}
	}
	e.element = h.all.PushBack(e)
	h.byUser[e.user] = append(h.byUser[e.user], e)
	h.bytes += e.size()
	for h.bytes > maxBytes {
		h.remove(h.oldest())
	}
}

func (h *history) expire(now int64) {
	for h.all.Len() > 0 && now-h.oldest().Time > maxAge.Milliseconds() {
		h.remove(h.oldest())
	}
}

func (h *history) oldest() *event {
	return h.all.Front().Value.(*event)
}

func (h *history) remove(e *event) {
	h.all.Remove(e.element)
	h.bytes -= e.size()
	rest := slices.DeleteFunc(h.byUser[e.user], func(other *event) bool { return other == e })
	if len(rest) == 0 {
		delete(h.byUser, e.user)
	} else {
		h.byUser[e.user] = rest
	}
}

func (h *history) removeIf(unwanted func(*event) bool) {
	for element := h.all.Front(); element != nil; {
		e := element.Value.(*event)
		element = element.Next()
		if unwanted(e) {
			h.remove(e)
		}
	}
}
