package mqtt

import "github.com/tidegate/tidegate/internal/push"

// A subscription at QoS 1 or 2 gets standard messages from the hub, and guaranteed ones a little later from the queue.
// The standard would let the first pass the second, but its client would then end on a stale value. So it stops
// in the hub at each guaranteed message, until the queue has sent that or can go no further.
// These methods are called with the lock of the subscriptions held.

// followQueue follows a drain of the hub that has found no more to send.
func (s *subscription) followQueue() push.Status {
	at := s.live.Stopped()
	if at == 0 {
		return push.Idle
	}
	passed := s.subs.conn.mqtt.Outgoing.Passed(at)
	if passed < at {
		s.stopped, s.subs.anyStopped = true, true
		return push.Idle
	}
	s.live.StopAt(passed + 1)
	return push.Ready
}

// makeWay sends what comes before the message that the queue is about to send, as far as out has room.
func (s *subscription) makeWay(out *push.Buffer, seq uint64) {
	if s.live == nil || s.QoS == 0 || s.walk != nil {
		return
	}
	s.live.StopAt(seq)
	s.drainHub(out)
	s.live.StopAt(seq + 1)
	s.stopped, s.subs.anyStopped = true, true
}

// wakeStopped follows each turn of the sender.
func (s *sender) wakeStopped() {
	if !s.anyStopped {
		return
	}
	s.anyStopped = false
	for _, sub := range s.table.list {
		if sub.stopped {
			sub.stopped = false
			sub.waker.Wake()
		}
	}
}
