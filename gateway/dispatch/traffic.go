package dispatch

import (
	"slices"

	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fifo"
	"github.com/tidegate/tidegate/internal/push"
)

// loadedBytes is what one connection may hold in memory of its packets, apart from one more message.
const loadedBytes = 256 << 10

// A slot is a packet on its way to a client.
type slot struct {
	mqttsession.Packet
	message *push.Encoded // from when it is loaded until it is sent
	lapsed  bool          // its message has been superseded or erased
	stage   stage
}

type stage uint8

const (
	unsent    stage = iota
	published       // it awaits PUBACK or PUBREC
	receiving       // its PUBREL must wait until the journal has it as received
	released        // its PUBREL may go, or has gone
	finished
)

// traffic is all that an [Outgoing] has only while something is under way.
type traffic struct {
	unsent   []*slot          // in order; one whose stage has moved on is passed over
	loaded   int              // how many at their start need no loading
	bytes    int64            // of the messages of those
	sent     map[uint16]*slot // those that have a place in the client's window
	releases []*slot          // whose PUBREL is due
	last     *slot            // the last sending if it was at QoS 0, which counts as delivered unless it is skipped

	standard     standardList
	standardNext bool // so that the two kinds take turns

	// These are for the next exchange.
	answers    []entry.MQTTAnswer
	receipts   []*slot // that are receiving
	waiting    []func(entry.Outcome)
	returnFrom uint64
}

func (t *traffic) add(s *slot) {
	if !s.Received {
		t.unsent = append(t.unsent, s)
		return
	}
	t.place(s, released)
	t.releases = append(t.releases, s)
}

func (t *traffic) place(s *slot, at stage) {
	if t.sent == nil {
		t.sent = map[uint16]*slot{}
	}
	t.sent[s.ID], s.stage = s, at
}

// sendable reports whether next would get anywhere.
func (t *traffic) sendable(window int) bool {
	return len(t.releases)+len(t.standard.waiting) > 0 || t.headMoves(window)
}

// headMoves reports whether the first of the unsent can be sent or passed over. Its id can be taken only if an
// earlier connection's ack has freed it after this one had sent that message again.
func (t *traffic) headMoves(window int) bool {
	if len(t.unsent) == 0 {
		return false
	}
	s := t.unsent[0]
	return s.stage != unsent || t.sent[s.ID] == nil && (s.lapsed || s.message != nil && (s.QoS == 0 || len(t.sent) < window))
}

func (t *traffic) next(window int, ready func(Sending) bool) (_ Sending, ok bool) {
	t.finishLast()
	for len(t.releases) > 0 {
		if s := fifo.Pop(&t.releases); s.stage == released {
			return Sending{ID: s.ID, QoS: 2, Shared: s.Shared}, true
		}
	}
	for {
		t.standardNext = !t.standardNext
		var out Sending
		switch moves := t.headMoves(window) && t.headReady(ready); {
		case len(t.standard.waiting) > 0 && (t.standardNext || !moves) && ready(t.standard.waiting[0]):
			out = t.standard.take()
			ok = !out.Message.Expired()
		case moves:
			out, ok = t.takeHead()
		default:
			return Sending{}, false
		}
		if ok {
			return out, true
		}
	}
}

// headReady asks about the first of the unsent, unless that is only to be passed over.
func (t *traffic) headReady(ready func(Sending) bool) bool {
	s := t.unsent[0]
	return s.stage != unsent || s.lapsed || ready(Sending{Message: s.message, ID: s.ID, QoS: s.QoS, Dup: s.Dup, Shared: s.Shared})
}

// takeHead returns the first of the unsent, unless that is not to be sent. One that has expired still is, if the client may have it.
func (t *traffic) takeHead() (_ Sending, ok bool) {
	s := fifo.Pop(&t.unsent)
	m := t.unload(s)
	t.loaded = max(0, t.loaded-1)
	switch {
	case s.stage != unsent:
		return Sending{}, false
	case s.lapsed, s.Dup && s.QoS == 0, !s.Dup && m.Expired():
		t.skip(s)
		return Sending{}, false
	case s.QoS == 0:
		t.last, s.stage = s, published
		return Sending{Message: m, Shared: s.Shared}, true
	}
	t.place(s, published)
	return Sending{Message: m, ID: s.ID, QoS: s.QoS, Dup: s.Dup, Shared: s.Shared}, true
}

func (t *traffic) unload(s *slot) (m *push.Encoded) {
	if m, s.message = s.message, nil; m != nil {
		t.bytes -= s.Size
	}
	return m
}

// answer reports whether the step fits a packet.
func (t *traffic) answer(id uint16, step Step) bool {
	s := t.find(id)
	if s == nil {
		return false
	}
	switch open := s.stage <= published; {
	case step == Skipped && open:
		t.skip(s)
	case step == Refused && open:
		t.finish(s, entry.MQTTRefused)
	case step == Acked && s.QoS == 1, step == Completed && s.stage == released:
		t.finish(s, entry.MQTTDelivered)
	case step != Received || s.QoS != 2:
		return false
	case open:
		t.receive(s, entry.MQTTReceived)
	case s.stage == released && !slices.Contains(t.releases, s):
		t.releases = append(t.releases, s)
	}
	return true
}

// find returns the packet that an answer with the given id can be for, or nil. A client that has come back
// may answer before a packet has been sent again.
func (t *traffic) find(id uint16) *slot {
	if id == 0 {
		return t.last
	}
	if s := t.sent[id]; s != nil {
		return s
	}
	for _, s := range t.unsent {
		if !s.Dup {
			break
		}
		if s.ID == id && s.stage == unsent && s.QoS > 0 {
			return s
		}
	}
	return nil
}

// skip ends a packet that is not sent. If the client may hold its id, only a PUBREL frees that.
func (t *traffic) skip(s *slot) {
	if s.Dup && s.QoS == 2 {
		t.receive(s, entry.MQTTWithdrawn)
	} else {
		t.finish(s, entry.MQTTSkipped)
	}
}

func (t *traffic) receive(s *slot, step entry.MQTTStep) {
	t.place(s, receiving)
	t.answers, t.receipts = append(t.answers, entry.MQTTAnswer{Packet: s.Number, Step: step}), append(t.receipts, s)
}

// release follows the exchange that has made the receipts durable.
func (t *traffic) release(receipts []*slot) {
	for _, s := range receipts {
		s.stage = released
	}
	t.releases = append(t.releases, receipts...)
}

func (t *traffic) finish(s *slot, step entry.MQTTStep) {
	if s == t.last {
		t.last = nil
	}
	if t.sent[s.ID] == s {
		delete(t.sent, s.ID)
	}
	s.stage, t.answers = finished, append(t.answers, entry.MQTTAnswer{Packet: s.Number, Step: step})
}

func (t *traffic) finishLast() {
	if t.last != nil {
		t.finish(t.last, entry.MQTTDelivered)
	}
}

// stop follows the last sending. Copied is the number of the latest packet that t has had.
func (t *traffic) stop(copied uint64) {
	t.finishLast()
	t.returnFrom = copied + 1
	if i := slices.IndexFunc(t.unsent, func(s *slot) bool { return !s.Dup }); i >= 0 {
		t.returnFrom = t.unsent[i].Number
	}
	t.unsent, t.loaded, t.bytes = nil, 0, 0
	t.standard.clear()
}

// owes reports whether it has something for the journal.
func (t *traffic) owes() bool {
	return len(t.answers)+len(t.waiting) > 0 || t.returnFrom != 0
}

func (t *traffic) empty() bool {
	return len(t.unsent)+len(t.sent)+len(t.releases)+len(t.standard.waiting) == 0 && t.last == nil && !t.owes()
}

// needsLoading reports whether it is time to read more of the messages.
func (t *traffic) needsLoading() bool {
	return t.loaded < len(t.unsent) && t.bytes <= loadedBytes/2
}

// toLoad returns the packets whose messages are to be read next, and counts them as loaded.
func (t *traffic) toLoad() (slots []*slot) {
	for bytes := t.bytes; t.loaded < len(t.unsent) && bytes < loadedBytes; t.loaded++ {
		if s := t.unsent[t.loaded]; !s.lapsed && s.stage == unsent {
			slots, bytes = append(slots, s), bytes+s.Size
		}
	}
	return slots
}

// load gives a packet its message, which is nil if the store no longer has it.
func (t *traffic) load(s *slot, m *push.Encoded) {
	switch {
	case m == nil:
		s.lapsed = true
	case !s.lapsed && s.stage == unsent:
		s.message, t.bytes = m, t.bytes+s.Size
	}
}
