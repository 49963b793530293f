package mqttsession

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// retained is what a session keeps of the retained messages that it is being sent. Its connection decides all about them.
// A session has one only while that is anything.
type retained struct {
	flights map[uint64]entry.RetainedFlight // by number
	walks   map[string]entry.RetainedWalk   // by filter
	bytes   int64
}

func (s *Session) flightAddress(number uint64) history.Address {
	return history.Address{Kind: history.MQTTRetained, Owner: s.ID, A: number}
}

func (s *Session) walkAddress(filter string) history.Address {
	return history.Address{Kind: history.MQTTRetained, Owner: s.ID, Name: filter}
}

func (s *Session) needRetained() *retained {
	if s.retained == nil {
		s.retained = &retained{flights: map[uint64]entry.RetainedFlight{}, walks: map[string]entry.RetainedWalk{}}
	}
	return s.retained
}

func (r *retained) size() int64 {
	if r == nil {
		return 0
	}
	return r.bytes
}

// set changes one flight or walk, or with nil removes it. It reports whether there was one.
func set[K comparable, V interface{ Size() int64 }](r *retained, all map[K]V, key K, to *V) (had bool) {
	old, had := all[key]
	if had {
		r.bytes -= old.Size()
		delete(all, key)
	}
	if to != nil {
		r.bytes += (*to).Size()
		all[key] = *to
	}
	return had
}

// list returns the entry that would make r anew, or nil if r is.
func (r *retained) list() *entry.MQTTRetained {
	if r == nil {
		return nil
	}
	var e entry.MQTTRetained
	for _, number := range slices.Sorted(maps.Keys(r.flights)) {
		e.Flights = append(e.Flights, r.flights[number])
	}
	for _, filter := range slices.Sorted(maps.Keys(r.walks)) {
		e.Walks = append(e.Walks, r.walks[filter])
	}
	return &e
}

// growth returns a bound on what e adds to r, which may be nil.
func (r *retained) growth(e *entry.MQTTRetained) (bytes int64) {
	if r == nil {
		r = new(retained)
	}
	for _, f := range e.Flights {
		bytes += f.Size()
		if old, ok := r.flights[f.Number]; ok {
			bytes -= min(old.Size(), f.Size())
		}
	}
	for _, w := range e.Walks {
		if !w.Done {
			bytes += w.Size()
		}
	}
	return bytes
}

func (u *update) saveRetained(e *entry.MQTTRetained) error {
	s, err := u.Find(e.Link)
	if err != nil {
		return err
	}
	if err := u.makeRoom(need{payer: s.account.payer, session: s, bytes: s.retained.growth(e)}, e.Limits); err != nil {
		return err
	}
	u.changeRetained(s, e)
	return nil
}

func (t *Table) changeRetained(s *Session, e *entry.MQTTRetained) {
	r := s.needRetained()
	before := r.bytes
	for _, f := range e.Flights {
		set(r, r.flights, f.Number, &f)
		t.batch.Put(s.flightAddress(f.Number), f)
	}
	for _, number := range e.Finished {
		if set(r, r.flights, number, nil) {
			t.batch.Remove(s.flightAddress(number))
		}
	}
	for _, w := range e.Walks {
		switch {
		case !w.Done:
			set(r, r.walks, w.Filter, &w)
			t.batch.Put(s.walkAddress(w.Filter), w)
		case set(r, r.walks, w.Filter, nil):
			t.batch.Remove(s.walkAddress(w.Filter))
		}
	}
	t.accounts.resize(s, r.bytes-before)
	if r.bytes == 0 {
		s.retained = nil
	}
}

// removeRetained removes the records of a session that ends.
func (u *update) removeRetained(s *Session) {
	all := s.retained.list()
	if all == nil {
		return
	}
	u.work -= len(all.Flights) + len(all.Walks)
	for _, f := range all.Flights {
		u.batch.RemoveUnsynced(s.flightAddress(f.Number))
	}
	for _, w := range all.Walks {
		u.batch.RemoveUnsynced(s.walkAddress(w.Filter))
	}
}

func (s *Session) loadRetained(at history.Address, stored *record.Reader) {
	r := s.needRetained()
	if at.A == 0 {
		set(r, r.walks, at.Name, new(entry.ReadRetainedWalk(stored, at.Name)))
	} else {
		set(r, r.flights, at.A, new(entry.ReadRetainedFlight(stored, at.A)))
	}
}

// EraseRetained is like [Table.EraseWills]. A flight loses the name of a subject that is condemned, and a walk that stands at one ends.
func (t *Table) EraseRetained(at *history.Address, budget *queue.Budget) (done bool) {
	for len(t.byID) > 0 {
		if *budget <= 0 {
			return false
		}
		var s *Session
		t.batch.WalkKind(history.Address{Kind: history.MQTTRetained, Owner: at.Owner}, func(next history.Address, _ *record.Reader) bool {
			s = t.byID[next.Owner]
			return false
		})
		if s == nil {
			break
		}
		all := s.retained.list()
		budget.Spend(len(all.Flights) + len(all.Walks))
		all.Flights = slices.DeleteFunc(all.Flights, func(f entry.RetainedFlight) bool { return !t.batch.Condemns(f.Subject, f.Seq) })
		all.Walks = slices.DeleteFunc(all.Walks, func(w entry.RetainedWalk) bool { return !t.batch.Condemns(w.After, w.Seq) })
		for i := range all.Flights {
			all.Flights[i].Subject = ""
		}
		for i := range all.Walks {
			all.Walks[i].Done = true
		}
		t.changeRetained(s, all)
		at.Owner = s.ID + 1
	}
	return true
}
