package main

import (
	"slices"
	"sync"
	"time"
)

// A hub knows who subscribes to what.
type hub struct {
	mu       sync.RWMutex // read-held for a whole publish, so that nothing follows "unsubscribed"
	subjects map[string][]subscription
}

type subscription struct {
	conn *conn
	id   int64
}

func newHub() *hub {
	return &hub{subjects: make(map[string][]subscription)}
}

func (h *hub) subscribe(subject string, s subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.subjects[subject] = append(h.subjects[subject], s)
}

func (h *hub) unsubscribe(subject string, s subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.subjects[subject] = slices.DeleteFunc(h.subjects[subject], func(other subscription) bool { return other == s })
	if len(h.subjects[subject]) == 0 {
		delete(h.subjects, subject)
	}
}

// publish returns once every subscriber has the message in its queue.
// Subscribers that chose the same id, as the benchmark's do, share one frame.
func (h *hub) publish(subject string, data []byte) {
	m := message{Op: "message", Type: "update", Subject: subject, QoS: "standard", Time: time.Now().UnixMilli(), Data: data}
	var frame []byte

	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, s := range h.subjects[subject] {
		if frame == nil || m.ID != s.id {
			m.ID = s.id
			frame = encode(m)
		}
		s.conn.send(frame)
	}
}
