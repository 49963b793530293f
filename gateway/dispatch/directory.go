package dispatch

import (
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Directory has the names and settings of all consumers, as of the last durable batch.
// It never waits for one that is being applied. The settings that it returns must not be changed.
type Directory struct {
	mu       sync.Mutex
	byID     map[uint64]*consume.Settings
	byName   btree.Map[string, uint64]
	sinks    map[uint64]*consume.Settings
	changed  chan struct{} // closed, and replaced, when the sinks change
	watching int           // the consumers of counts of watchers
}

// NewDirectory returns one for the consumers that exist.
func NewDirectory(consumers consumer.Engine) *Directory {
	d := &Directory{byID: map[uint64]*consume.Settings{}, sinks: map[uint64]*consume.Settings{}, changed: make(chan struct{})}
	for id, c := range consumers.All() {
		d.put(id, c.Definition())
	}
	return d
}

// Show brings it up to date with a batch.
func (d *Directory) Show(changes *consumer.Changes) {
	if len(changes.Consumers) == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, c := range changes.Consumers {
		if c == nil {
			d.remove(id)
		} else if s := c.Definition(); s != d.byID[id] {
			d.remove(id)
			d.put(id, s)
		}
	}
}

func (d *Directory) put(id uint64, s *consume.Settings) {
	d.byID[id] = s
	d.byName.Set(s.Name, id)
	if takesWatchers(s) {
		d.watching++
	}
	if s.HasSink() {
		d.sinks[id] = s
		d.signal()
	}
}

func (d *Directory) remove(id uint64) {
	s := d.byID[id]
	if s == nil {
		return
	}
	delete(d.byID, id)
	if takesWatchers(s) {
		d.watching--
	}
	if named, _ := d.byName.Get(s.Name); named == id { // one group may delete it and define it anew
		d.byName.Delete(s.Name)
	}
	if s.HasSink() {
		delete(d.sinks, id)
		d.signal()
	}
}

func takesWatchers(s *consume.Settings) bool {
	return slices.ContainsFunc(s.Patterns(), subject.AllWatchers.Overlaps)
}

// TakesWatchers reports whether any consumer selects counts of watchers.
func (d *Directory) TakesWatchers() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.watching > 0
}

func (d *Directory) signal() {
	close(d.changed)
	d.changed = make(chan struct{})
}

// Find returns the consumer with the given name, or an id of zero.
func (d *Directory) Find(name string) (id uint64, _ *consume.Settings) {
	d.mu.Lock()
	defer d.mu.Unlock()
	id, _ = d.byName.Get(name)
	return id, d.byID[id]
}

// Settings returns those of the consumer with the given id, or nil.
func (d *Directory) Settings(id uint64) *consume.Settings {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byID[id]
}

// List returns the ids of up to limit consumers whose names follow the given one. If there are more,
// it also returns the name of the last.
func (d *Directory) List(after string, limit int) (ids []uint64, last *string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byName.Ascend(after+"\x00", func(name string, id uint64) bool {
		if len(ids) == limit {
			last = &after
			return false
		}
		ids, after = append(ids, id), name
		return true
	})
	return ids, last
}

// Sinks returns the settings of the consumers that have a sink, and a channel that is closed when those next change.
func (d *Directory) Sinks() (sinks []*consume.Settings, changed <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.sinks)), d.changed
}
