package dispatch

import (
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/supersede"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// A consumerView is one consumer as of the last durable batch, and its workers on this node.
type consumerView struct {
	id       uint64
	settings *consume.Settings
	queues   []uint64 // under which it is in byQueue
	dropped  uint64
	gone     bool
	empty    bool // it has no message, and nothing is due
	urgent   bool
	due      int64
	timer    *time.Timer // rings at due; nil until there has been one

	workers  []*Worker
	returns  []consume.Receipt // deliveries that were never sent
	queued   [2]bool           // by lane, whether it is among the waiting
	claiming [2]bool           // and whether its claim is in the journal
}

// A pendingDelivery is one that a worker's transport has yet to take.
type pendingDelivery struct {
	push.Delivery
	returnBy int64 // if it is unsent by then, it goes back, so that a timeout costs it no attempt
}

// Show brings the views and the workers up to date with a batch, and returns how many urgent claims
// are then to be proposed. Only the goroutine that applies calls it.
func (d *Dispatcher) Show(changes *consumer.Changes, consumers consumer.Engine) (urgentClaims int) {
	if len(changes.Consumers)+len(changes.Queues) == 0 && !changes.Superseded {
		return 0
	}
	pending := make([]pendingDelivery, len(changes.Deliveries))
	var encoded push.Encoded
	for i := range pending {
		dealt := &changes.Deliveries[i]
		if i == 0 || dealt.Message != changes.Deliveries[i-1].Message {
			encoded = push.Encode(dealt.Message, message.Cursor{})
		}
		pending[i].Delivery = push.Delivery{Encoded: encoded, Attempt: dealt.Attempt, Receipt: dealt.Receipt, Origin: dealt.Message.Origin}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	now := clock.Millis()
	for i := range pending {
		if w := d.workers[changes.Deliveries[i].Worker]; w != nil {
			pending[i].returnBy = now + max(w.view.settings.AckTimeoutMS*3/4, 250)
			w.outbox, d.loaded[w] = append(w.outbox, &pending[i]), struct{}{}
		}
	}
	if changes.Superseded {
		d.withdraw(consumers.Marks())
	}
	for _, loss := range changes.Losses {
		if w := d.workers[loss.Worker]; w != nil && !w.Settings.HasSink() {
			w.loss.Count, w.loss.Total = w.loss.Count+loss.Count, loss.Total
		}
	}
	for _, id := range slices.Sorted(maps.Keys(changes.Consumers)) { // as they lie in memory
		if v := d.views[id]; v != nil {
			d.update(v, changes.Consumers[id])
		}
	}
	for _, change := range changes.Queues {
		for v := range d.byQueue[change.Queue] {
			if _, updated := changes.Consumers[v.id]; !updated && !d.claimUnseen(v, change) {
				d.update(v, consumers.Find(v.id))
			}
		}
	}
	return len(d.lanes[urgent].waiting)
}

// claimUnseen has a worker claim the first message of a consumer that had nothing to do, and reports whether it did.
// The claim brings the view up to date, so the answer to a publish need not wait for a look at each consumer of a fleet.
func (d *Dispatcher) claimUnseen(v *consumerView, change queue.Change) bool {
	if !v.empty || change.Dropped || len(v.workers) != 1 {
		return false
	}
	w := v.workers[0]
	if !w.joined || w.replaced || !w.hasRoom() {
		return false
	}
	v.empty, v.urgent, w.served = false, change.Rank == message.HighRank, true
	d.consider(v)
	return true
}

// withdraw gives back the messages that were superseded after their claim, and are still unsent.
func (d *Dispatcher) withdraw(marks *supersede.Marks) {
	for w := range d.loaded {
		w.outbox = slices.DeleteFunc(w.outbox, func(out *pendingDelivery) bool {
			cancelled := marks.Cancelled(out.Subject, out.Receipt.Seq)
			if cancelled {
				w.view.returns = append(w.view.returns, out.Receipt)
			}
			return cancelled
		})
		if d.consider(w.view); len(w.outbox) == 0 {
			delete(d.loaded, w)
		}
	}
}

// update brings v up to date with its consumer, which is nil if it has gone.
func (d *Dispatcher) update(v *consumerView, c consumer.View) {
	if v.gone = c == nil; v.gone {
		v.empty = false
		d.setDue(v, 0)
		for _, w := range v.workers {
			w.review()
		}
		return
	}
	counts, due := c.Counts(), c.Due()
	v.settings, v.dropped, v.urgent = c.Definition(), counts.Dropped, c.Urgent()
	v.empty = counts.Pending+counts.InFlight == 0 && due == 0
	d.scratch = c.Queues(d.scratch[:0])
	d.setQueues(v, d.scratch)

	for _, w := range v.workers {
		w.held, w.served, w.replaced = c.Held(w.id), c.Serves(w.id), c.Replaced(w.id)
		w.outbox = slices.DeleteFunc(w.outbox, func(out *pendingDelivery) bool { return !c.Current(out.Receipt) })
		w.review()
		if len(w.outbox) > 0 {
			due = queue.Earliest(due, w.outbox[0].returnBy)
		}
	}
	d.setDue(v, due)
	d.consider(v)
}

func (d *Dispatcher) setQueues(v *consumerView, queues []uint64) {
	if slices.Equal(v.queues, queues) {
		return
	}
	for _, id := range v.queues {
		if delete(d.byQueue[id], v); len(d.byQueue[id]) == 0 {
			delete(d.byQueue, id)
		}
	}
	v.queues = slices.Clone(queues)
	for _, id := range queues {
		if d.byQueue[id] == nil {
			d.byQueue[id] = map[*consumerView]struct{}{}
		}
		d.byQueue[id][v] = struct{}{}
	}
}

// forget drops a view whose last worker has gone.
func (d *Dispatcher) forget(v *consumerView) {
	d.setDue(v, 0)
	d.setQueues(v, nil)
	if d.views[v.id] == v {
		delete(d.views, v.id)
	}
}
