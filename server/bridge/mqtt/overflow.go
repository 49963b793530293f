package mqtt

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// When a burst outruns the socket, Mosquitto discards the packets that exceed its queue, answers included. It still
// counts the messages among them as in flight, and MQTT has those sent again only on a new connection.
// So a source reconnects at any sign of that, and when a burst ends, since a lost end leaves no sign.
const (
	burst = 512         // fewer messages than this overflow no queue
	quiet = time.Second // without a packet, which ends a burst
)

// A flow is what one connection has brought.
type flow struct {
	unpaused int    // messages since the last pause
	lastID   uint16 // of a message
	counted  int    // how many ids in a row have each been one more than the last
}

// inBurst reports whether the broker may be holding back the latest messages.
func (f *flow) inBurst() bool {
	return f.unpaused >= burst
}

// follows enters a message, and reports false if a broker that numbers its messages has left some out before it.
func (f *flow) follows(m *packets.Publish) bool {
	f.unpaused++
	if m.QoS == 0 {
		return true
	}
	expected := f.lastID%math.MaxUint16 + 1 // zero is no id
	f.lastID = m.PacketID
	if m.PacketID == expected {
		f.counted++
		return true
	}
	numbered := f.counted >= burst
	f.counted = 0
	return !numbered || m.PacketID == 1 // a broker may start again at any time
}

// reconnect makes the broker send all that is not acknowledged once more, in order.
func (s *source) reconnect(ctx context.Context) error {
	s.link.leave(nil)
	if err := s.open(ctx, s.id); err != nil {
		return err
	}
	if !s.link.resumed {
		return errors.New("the broker has lost the session")
	}
	return nil
}
