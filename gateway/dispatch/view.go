package dispatch

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// A consumerView is one consumer as of the last durable batch, and its workers on this node.
type consumerView struct {
	id uint64
	consume.Consumer
	offers bool
	owner  uint64
	due    int64
	timer  *time.Timer // rings at due; nil until there has been one

	workers  []*Worker
	returns  []consume.Receipt // deliveries that were never sent
	queued   bool              // it is among the waiting
	claiming bool              // its claim is in the journal
}

// A pendingDelivery is one that a worker's transport has yet to take.
type pendingDelivery struct {
	push.Delivery
	returnBy int64 // if it is unsent by then, it goes back, so that a timeout costs it no attempt
}

// Show brings the views and the workers up to date with a commit. Only the goroutine that applies calls it.
func (d *Dispatcher) Show(commit *state.Commit) {
	if len(commit.Consumers) == 0 {
		return
	}
	pending := make([]pendingDelivery, len(commit.Deliveries))
	for i := range pending {
		dealt := &commit.Deliveries[i]
		pending[i].Delivery = push.Delivery{
			Encoded: push.Encode(&dealt.Message, message.Cursor{}), Attempt: dealt.Attempt, Receipt: dealt.Receipt, Origin: dealt.Message.Origin,
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range pending {
		if w := d.workers[commit.Deliveries[i].Worker]; w != nil {
			pending[i].returnBy = clock.Millis() + max(w.view.AckTimeoutMS*3/4, 250)
			w.outbox = append(w.outbox, &pending[i])
		}
	}
	for id, c := range commit.Consumers {
		if c != nil {
			d.update(c)
		} else if v := d.byID[id]; v != nil {
			d.remove(v)
		}
	}
}

func (d *Dispatcher) update(c *consumer.Consumer) {
	v := d.byID[c.ID]
	if v == nil {
		v = &consumerView{id: c.ID}
		d.byID[c.ID] = v
		d.byName.Set(c.Settings.Name, v)
	}
	if v.Settings != c.Settings {
		d.signalDefined()
	}
	if dropped := c.Dropped - v.Dropped; dropped > 0 {
		d.unlogged[c.Settings.Name] += dropped
	}
	v.Settings, v.Counts, v.offers, v.owner = c.Settings, c.Counts(), c.Offers(), c.Owner
	v.Deaths = c.Deaths

	due := c.Due()
	for _, w := range v.workers {
		w.held = c.Held(w.id)
		w.outbox = slices.DeleteFunc(w.outbox, func(out *pendingDelivery) bool { return !c.Current(out.Receipt) })
		w.review()
		if len(w.outbox) > 0 {
			due = min(due, w.outbox[0].returnBy)
		}
	}
	d.setDue(v, due)
	d.consider(v)
}

func (d *Dispatcher) remove(v *consumerView) {
	delete(d.byID, v.id)
	if named, _ := d.byName.Get(v.Name); named == v { // one group may delete it and define it anew
		d.byName.Delete(v.Name)
	}
	v.offers = false
	d.setDue(v, 0)
	for _, w := range v.workers {
		w.dismiss(state.ErrConsumerGone)
	}
	d.signalDefined()
}

func (d *Dispatcher) signalDefined() {
	close(d.defined)
	d.defined = make(chan struct{})
}
