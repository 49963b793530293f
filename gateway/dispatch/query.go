package dispatch

import (
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/subject"
)

// Find returns the consumer with the given name, or an id of zero.
func (d *Dispatcher) Find(name string) (id uint64, c consume.Consumer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if v, ok := d.byName.Get(name); ok {
		return v.id, v.Consumer
	}
	return 0, c
}

// NameOf returns the name of the consumer with the given id, if there is one.
func (d *Dispatcher) NameOf(id uint64) (name string, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if v := d.byID[id]; v != nil {
		return v.Name, true
	}
	return "", false
}

// WithCopiesOf returns the consumers that may have copies of a subject's messages.
func (d *Dispatcher) WithCopiesOf(name subject.Subject) (ids []uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, v := range d.byID {
		if v.Bytes > 0 && v.Subject.Match(name) {
			ids = append(ids, id)
		}
	}
	return ids
}

// List returns up to limit consumers whose names follow the given one, and whether there are more.
func (d *Dispatcher) List(after string, limit int) (consumers []consume.Consumer, more bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byName.Ascend(after+"\x00", func(_ string, v *consumerView) bool {
		more = len(consumers) == limit
		if !more {
			consumers = append(consumers, v.Consumer)
		}
		return !more
	})
	return consumers, more
}

// Sinks returns the settings of the consumers that have a sink, and a channel that is
// closed when any consumer is next defined or removed.
func (d *Dispatcher) Sinks() (sinks []consume.Settings, changed <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, v := range d.byID {
		if v.HasSink() {
			sinks = append(sinks, v.Settings)
		}
	}
	return sinks, d.defined
}

// Totals returns how many consumers there are, and the sums of their counts.
func (d *Dispatcher) Totals() (n int, sum consume.Counts) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, v := range d.byID {
		sum.Pending += v.Pending
		sum.InFlight += v.InFlight
		sum.DeadLetters += v.DeadLetters
		sum.Acked += v.Acked
		sum.Bytes += v.Bytes
	}
	return len(d.byID), sum
}

// TakeDropped returns how many messages each consumer has lost since the last call, by name.
func (d *Dispatcher) TakeDropped() map[string]uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	dropped := d.unlogged
	d.unlogged = map[string]uint64{}
	return dropped
}
