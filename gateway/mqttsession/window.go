package mqttsession

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/record"
)

// MaxPacketID is the highest id that a window gives. Those above it are for retained messages.
const MaxPacketID = 49_151

// maxPackets bounds a window whatever its client allows, since its record is written whole.
const maxPackets = 20_000

// A window is the packets that a session has been dealt and has not finished, from its own queue and its share groups.
// Their messages are in flight at those consumers. A packet may outlast its message, since the client may hold its id.
// A session has one from its first subscription that needs it.
type window struct {
	session    *Session
	queue      consumer.MQTTQueue // its own, which need not exist
	packets    []packet           // by number
	last       uint64             // the number of the latest packet
	connection uint64             // the session's latest, even if that has ended
	lost       bool               // the session must end, and has no queue or group any more

	// These are not stored.
	changed bool
	shared  int    // how many of the packets are from groups
	resumed uint64 // the value of last when that connection began
}

// A packet is one message for one session. Its id follows from its number.
type packet struct {
	number   uint64
	consumer uint64
	seq      uint64
	qos      uint8
	shared   bool
	received bool // only its PUBREL and PUBCOMP are left
	done     bool // it goes at the end of this entry
}

func idOf(number uint64) uint16 {
	return uint16(1 + (number-1)%MaxPacketID)
}

// ownRoom returns how many more messages of its own queue the session may be dealt.
func (w *window) ownRoom(limit int) int {
	return min(limit-(len(w.packets)-w.shared), maxPackets-len(w.packets))
}

// sharedRoom is the same for its groups. The two are apart, so that neither can keep the other waiting for good.
func (w *window) sharedRoom() int {
	return min(w.session.Window-w.shared, maxPackets-len(w.packets))
}

// add gives a packet the next number whose id is free.
func (w *window) add(p packet) {
	w.last++
	for w.holdsID(w.last) {
		w.last++
	}
	p.number = w.last
	w.packets = append(w.packets, p)
	if p.shared {
		w.shared++
	}
}

// holdsID reports whether a packet has the id of a new number. Only one that a client has long left unanswered can.
func (w *window) holdsID(number uint64) bool {
	for _, p := range w.packets {
		if number-p.number < MaxPacketID {
			break
		}
		if idOf(p.number) == idOf(number) {
			return true
		}
	}
	return false
}

// from returns the packets with the given number or a higher one.
func (w *window) from(number uint64) []packet {
	i, _ := slices.BinarySearchFunc(w.packets, number, func(p packet, n uint64) int { return cmp.Compare(p.number, n) })
	return w.packets[i:]
}

// find returns the packet with a number, or nil.
func (w *window) find(number uint64) *packet {
	if rest := w.from(number); len(rest) > 0 && rest[0].number == number && !rest[0].done {
		return &rest[0]
	}
	return nil
}

// compact removes the packets that are done.
func (w *window) compact() {
	w.packets = slices.DeleteFunc(w.packets, func(p packet) bool {
		if p.done && p.shared {
			w.shared--
		}
		return p.done
	})
	if len(w.packets) == 0 {
		w.packets = nil
	}
}

// AppendTo appends the stored form, which is part of the store's format.
func (w *window) AppendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, w.last, w.connection, record.Flags(w.lost), uint64(len(w.packets)))
	var before uint64
	for _, p := range w.packets {
		dst = record.AppendUints(dst, p.number-before, p.consumer, p.seq, record.Flags(p.qos > 0, p.qos > 1, p.shared, p.received))
		before = p.number
	}
	return dst
}

// read undoes [window.AppendTo].
func (w *window) read(r *record.Reader) {
	w.last, w.connection = r.Uint(), r.Uint()
	r.Flags(&w.lost)
	var before uint64
	for n := r.Count(); n > 0 && !r.Damaged; n-- {
		p := packet{number: before + r.Uint(), consumer: r.Uint(), seq: r.Uint()}
		var acked, once bool
		r.Flags(&acked, &once, &p.shared, &p.received)
		p.qos = uint8(record.Flags(acked) + record.Flags(once))
		w.packets, before = append(w.packets, p), p.number
		if p.shared {
			w.shared++
		}
	}
	w.resumed = w.last
}
