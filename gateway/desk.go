package gateway

import (
	"log/slog"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

// A desk is one consumer as of the last durable batch, and its workers on this node.
type desk struct {
	id uint64
	protocol.Consumer
	offers bool
	owner  uint64
	due    int64
	timer  *time.Timer // rings at due; nil until there has been one

	workers  []*Worker
	returns  []protocol.Receipt // deliveries that were never sent
	queued   bool               // it is among the waiting
	claiming bool               // its claim is in the journal
}

// show brings the desks of the touched consumers up to date. Only apply's goroutine calls it.
func (d *dispatcher) show(r *roster, touched map[uint64]struct{}, handouts []handout) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range handouts {
		if w := d.workers[handouts[i].worker]; w != nil {
			handouts[i].returnBy = clock.Millis() + max(w.desk.AckTimeoutMS*3/4, 250)
			w.outbox = append(w.outbox, &handouts[i])
		}
	}
	for id := range touched {
		if c := r.byID[id]; c != nil {
			d.update(c)
		} else if k := d.byID[id]; k != nil {
			d.remove(k)
		}
	}
}

// showAll makes the desks of a gateway that has just opened.
func (d *dispatcher) showAll(r *roster) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range r.byID {
		d.update(c)
	}
	d.unlogged = map[string]uint64{} // losses of an earlier run
}

func (d *dispatcher) update(c *consumer.Consumer) {
	k := d.byID[c.ID]
	if k == nil {
		k = &desk{id: c.ID}
		d.byID[c.ID] = k
		d.byName.Set(c.Settings.Name, k)
	}
	if k.Settings != c.Settings {
		d.signalDefined()
	}
	if dropped := c.Dropped - k.Dropped; dropped > 0 {
		d.unlogged[c.Settings.Name] += dropped
	}
	k.Settings, k.Counts, k.offers, k.owner = c.Settings, c.Counts(), c.Offers(), c.Owner
	k.Deaths = c.Deaths

	due := c.Due()
	for _, w := range k.workers {
		w.held = c.Held(w.id)
		w.outbox = slices.DeleteFunc(w.outbox, func(out *handout) bool { return !c.Current(out.Receipt) })
		if w.review(); len(w.outbox) > 0 {
			due = min(due, w.outbox[0].returnBy)
		}
	}
	d.setDue(k, due)
	d.consider(k)
}

func (d *dispatcher) remove(k *desk) {
	delete(d.byID, k.id)
	if named, _ := d.byName.Get(k.Name); named == k { // one group may delete it and define it anew
		d.byName.Delete(k.Name)
	}
	k.offers = false
	d.setDue(k, 0)
	for _, w := range k.workers {
		w.dismiss(errConsumerGone)
	}
	d.signalDefined()
}

func (d *dispatcher) signalDefined() {
	close(d.defined)
	d.defined = make(chan struct{})
}

// find returns the consumer with the given name, or an id of zero.
func (d *dispatcher) find(name string) (id uint64, c protocol.Consumer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if k, ok := d.byName.Get(name); ok {
		return k.id, k.Consumer
	}
	return 0, c
}

func (d *dispatcher) nameOf(id uint64) (name string, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if k := d.byID[id]; k != nil {
		return k.Name, true
	}
	return "", false
}

// withCopiesOf returns the consumers that may have copies of a subject's messages.
func (d *dispatcher) withCopiesOf(name subject.Subject) (ids []uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, k := range d.byID {
		if k.Bytes > 0 && k.Subject.Match(name) {
			ids = append(ids, id)
		}
	}
	return ids
}

// logDropped is a chore, so that a steady loss is one line a second.
func (d *dispatcher) logDropped(log *slog.Logger) {
	d.mu.Lock()
	unlogged := d.unlogged
	d.unlogged = map[string]uint64{}
	d.mu.Unlock()
	for name, n := range unlogged {
		log.Error("a consumer's own store is full, so it lost messages; raise its max_bytes, purge its dead letters or start a worker",
			"consumer", name, "dropped", n)
	}
}
