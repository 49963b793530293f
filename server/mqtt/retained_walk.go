package mqtt

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/subject"
)

// maxRetainedItems bounds what a connection has found of retained messages and not finished.
const maxRetainedItems = 256

// A walk goes through the retained messages that a subscription had as it began, in the order of their subjects.
// It leaves out the later ones, which come live. The subscription's live messages wait until it ends.
type walk struct {
	sub      *subscription
	queued   bool   // guaranteed messages come live through the queue
	seq      uint64 // those past this one
	position uint64 // and others from the hub, past this
	resumed  bool   // on another connection, which may have sent any at QoS 0

	// Guarded by the lock of the subscriptions.
	found, sent subject.Subject // how far it has come
	done        bool            // it will find no more
	stored      bool            // the session has a record of it
	moved       bool            // it is listed as that
}

func (w *walk) includes(m gateway.RetainedMessage) bool {
	if w.queued && m.Seq != 0 {
		return m.Seq <= w.seq
	}
	return !w.resumed && m.Position <= w.position
}

// readRetained returns a page, in the payer's turn.
func (s *subscriptions) readRetained(w *walk, after subject.Subject, limit int) (page []gateway.RetainedMessage, next subject.Subject) {
	g := s.conn.Host().Gateway
	_ = g.Usage.Scan(context.Background(), s.conn.Payer(), func() error {
		page, next = g.Reader.Retained(w.sub.Patterns, after, limit)
		return nil
	})
	return page, next
}

// beginRetained starts those of the walks that may find anything. A session that can be resumed has them before SUBACK.
func (s *subscriptions) beginRetained(ctx context.Context, walks []*walk) error {
	walks = slices.DeleteFunc(walks, func(w *walk) bool {
		page, next := s.readRetained(w, "", 1)
		return len(page) == 0 && next == ""
	})
	if len(walks) == 0 {
		return nil
	}
	s.mu.Lock()
	r := s.needRetained()
	for _, w := range walks {
		r.cancel(w.sub)
		w.sub.walk, r.walks = w, append(r.walks, w)
		r.noteMoved(w)
	}
	s.mu.Unlock()
	return r.step(ctx)
}

// resumeRetained takes over what an earlier connection has left.
func (s *subscriptions) resumeRetained() {
	left := s.conn.mqtt.TakeRetained()
	if left == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.needRetained()
	for _, f := range left.Flights {
		it := &retainedItem{RetainedFlight: f}
		r.flights[it.id()], r.ready, r.number = it, append(r.ready, it), f.Number
	}
	r.unfinished, r.resending = len(r.ready), len(r.ready)
	for _, stored := range left.Walks {
		sub := s.table.find(stored.Filter)
		if sub == nil {
			r.unsaved.Walks = append(r.unsaved.Walks, entry.RetainedWalk{Filter: stored.Filter, Done: true})
			continue
		}
		sub.walk = &walk{sub: sub, queued: true, seq: stored.Seq, resumed: true, found: stored.After, sent: stored.After, stored: true}
		r.walks = append(r.walks, sub.walk)
	}
	r.proceed()
}

// needRetained is called with the lock held.
func (s *subscriptions) needRetained() *retained {
	if s.retained == nil {
		s.retained = &retained{subs: s, durable: s.conn.mqtt.Expiry > 0, flights: map[uint16]*retainedItem{}}
	}
	return s.retained
}

// step finds the next page, makes all changes so far durable in one entry, and then lets out what waited for that.
// The caller holds no lock.
func (r *retained) step(ctx context.Context) (err error) {
	s, c := r.subs, r.subs.conn
	r.stepping.Lock()
	defer r.stepping.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	items := r.findPage()
	changes, releases := r.takeChanges(), r.releases
	r.releases = nil
	if !changes.Empty() {
		s.mu.Unlock()
		err = c.mqtt.SaveRetained(ctx, changes)
		s.mu.Lock()
	}
	if err != nil {
		r.closed = true
		return err
	}
	var packets []byte
	for _, id := range releases {
		packets = appendRelease(packets, c.peer.version, id)
	}
	c.Outbox.Reply(packets)
	r.ready, r.owedReleases = append(r.ready, items...), r.owedReleases-len(releases)
	s.sender.Wake()
	r.proceed()
	return nil
}

// close stores the client's last answers, and turns the walks back to what has been sent. The caller holds no lock.
func (r *retained) close() {
	s := r.subs
	s.mu.Lock()
	failed := r.closed
	r.closed = true
	s.mu.Unlock()
	r.worker.Wait()
	if failed {
		return
	}
	s.mu.Lock()
	for _, it := range r.ready {
		w := it.walk
		if w == nil {
			continue
		}
		r.finish(it)
		if w.sub.walk == w {
			w.found, w.done = w.sent, false
			r.noteMoved(w)
		}
	}
	s.mu.Unlock()
	_ = r.step(context.Background()) // without it, the next connection sends them as duplicates
}

// The callers of the other methods hold the lock of subs.

// proceed follows each change. It starts the worker if a step is due, and gives up r's memory once nothing is left.
func (r *retained) proceed() {
	switch {
	case r.working || r.closed:
	case r.stepDue():
		r.working = true
		r.worker.Go(r.work)
	case r.unfinished+r.owedReleases+len(r.walks) == 0 && r.subs.retained == r:
		r.subs.retained = nil
	}
}

func (r *retained) stepDue() bool {
	return !r.unsaved.Empty() || len(r.moved)+len(r.releases) > 0 || len(r.walks) > 0 && r.unfinished <= maxRetainedItems/2
}

// work is the worker's goroutine, which holds no lock. It makes one step.
func (r *retained) work() {
	if err := r.step(context.Background()); err != nil {
		r.subs.conn.end(err)
	}
	r.subs.mu.Lock()
	defer r.subs.mu.Unlock()
	r.working = false
	r.proceed()
}

// findPage moves the walks on, as far as there is room. It releases the lock while it reads.
func (r *retained) findPage() (items []*retainedItem) {
	const maxReads = 128
	for reads := 0; reads < maxReads && len(r.walks) > 0 && r.unfinished < maxRetainedItems && !r.closed; reads++ {
		w := r.walks[0]
		after, room := w.found, maxRetainedItems-r.unfinished
		r.subs.mu.Unlock()
		page, next := r.subs.readRetained(w, after, room)
		r.subs.mu.Lock()
		if w.done {
			continue
		}
		for _, m := range page {
			if r.wants(w, m) {
				items = append(items, r.newItem(w, m))
			}
		}
		w.found, w.done = next, next == ""
		if w.done {
			items, r.walks = append(items, &retainedItem{walk: w}), slices.Delete(r.walks, 0, 1)
			r.unfinished++
		}
		r.noteMoved(w)
	}
	return items
}

func (r *retained) wants(w *walk, m gateway.RetainedMessage) bool {
	return w.includes(m) && w.sub.Match(m.Subject) && (!w.sub.NoLocal || m.MQTT().Client != r.subs.conn.mqtt.Client)
}

func (r *retained) newItem(w *walk, m gateway.RetainedMessage) *retainedItem {
	r.unfinished++
	it := &retainedItem{walk: w}
	it.Subject, it.Seq, it.QoS, it.SubscriptionID = m.Subject, m.Seq, min(m.MQTT().QoS, w.sub.QoS), w.sub.ID
	if it.QoS == 0 {
		return it
	}
	it.Number = r.number + 1
	for r.flights[it.id()] != nil { // a client may leave one unanswered for long
		it.Number++
	}
	r.number, r.flights[it.id()] = it.Number, it
	r.save(it)
	return it
}

// cancel ends a subscription's walk, if it has one. What that has sent is still finished.
func (r *retained) cancel(sub *subscription) {
	w := sub.walk
	if w == nil {
		return
	}
	sub.walk, w.done = nil, true
	r.walks = slices.DeleteFunc(r.walks, func(other *walk) bool { return other == w })
	r.noteMoved(w)
}

func (r *retained) noteMoved(w *walk) {
	if r.durable && (w.stored || w.sub.QoS > 0) && !w.moved {
		w.moved, r.moved = true, append(r.moved, w)
	}
}

func (r *retained) takeChanges() entry.MQTTRetained {
	changes := r.unsaved
	for _, w := range r.moved {
		if w.stored || !w.done {
			changes.Walks = append(changes.Walks, entry.RetainedWalk{Filter: w.sub.Text, Seq: w.seq, After: w.found, Done: w.done})
		}
		w.stored, w.moved = !w.done, false
	}
	r.unsaved, r.moved = entry.MQTTRetained{}, nil
	return changes
}
