package session

import "github.com/tidegate/tidegate/internal/message"

// The lanes of a session, from the most urgent down.
const (
	highLane = iota
	normalLane
	lowLane
	laneCount
)

func laneOf(p message.Priority) uint8 {
	switch p {
	case message.High:
		return highLane
	case message.Low:
		return lowLane
	default:
		return normalLane
	}
}

const (
	leadBytes = 64 << 10 // what a lane may send while lower ones wait, before they get one turn
	turnBytes = 256      // the least that a turn counts for, since it may add nothing
)

// turns decides which of a session's channels sends next: a higher lane before a
// lower one, and within a lane each in turn.
type turns struct {
	newest [laneCount]*channel // each lane is a ring, so this one's next is the oldest
	lead   [laneCount]int32    // sent since the lanes below last had a turn or no wish for one
}

func (t *turns) empty() bool {
	return !t.waitingFrom(highLane)
}

// waitingFrom reports whether a channel waits in the given lane or a lower one.
func (t *turns) waitingFrom(lane uint8) bool {
	for _, newest := range t.newest[lane:] {
		if newest != nil {
			return true
		}
	}
	return false
}

// add puts ch last in its lane, unless it is waiting already.
func (t *turns) add(ch *channel) {
	if ch.next != nil {
		return
	}
	ch.next = ch
	newest := t.newest[ch.lane]
	if newest != nil {
		ch.next, newest.next = newest.next, ch
	}
	t.newest[ch.lane] = ch
}

func (t *turns) remove(ch *channel) {
	if ch.next == nil {
		return
	}
	newest := &t.newest[ch.lane]
	before := *newest
	for before.next != ch {
		before = before.next
	}
	before.next, ch.next = ch.next, nil
	if before == ch {
		*newest = nil
	} else if *newest == ch {
		*newest = before
	}
}

// take removes and returns the channel whose turn it is. One must be waiting.
func (t *turns) take() *channel {
	for lane := uint8(highLane); ; lane++ {
		newest, others := t.newest[lane], t.waitingFrom(lane+1)
		yields := others && t.lead[lane] >= leadBytes
		if newest == nil || !others || yields {
			t.lead[lane] = 0
		}
		if newest != nil && !yields {
			ch := newest.next
			t.remove(ch)
			return ch
		}
	}
}

// charge counts the bytes of a turn that ch has had. Like take, only the flusher calls it.
func (t *turns) charge(ch *channel, bytes int) {
	t.lead[ch.lane] += int32(max(bytes, turnBytes))
}
