package mqttsession

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/topic"
)

// A group is the sessions that have subscribed to one shared filter. It has one consumer, and ends with its last member.
type group struct {
	topic.Filter // with all its patterns, of which a member may have fewer
	queue        consumer.MQTTQueue
	members      roster
	connected    roster
	turn         uint64 // counts the standard messages that it has dealt

	changed, turned bool // in this batch
}

// A roster is windows in the order of their sessions' ids.
type roster []*window

func (r roster) search(w *window) (i int, found bool) {
	return slices.BinarySearchFunc(r, w.session.ID, func(w *window, id uint64) int { return cmp.Compare(w.session.ID, id) })
}

func (r *roster) add(w *window) {
	if i, found := r.search(w); !found {
		*r = slices.Insert(*r, i, w)
	}
}

func (r *roster) remove(w *window) bool {
	i, found := r.search(w)
	if found {
		*r = slices.Delete(*r, i, i+1)
	}
	return found
}

// pick returns the first from a turn on that is wanted, or nil, and the turn after it.
func (r roster) pick(turn uint64, wanted func(*window) bool) (_ *window, next uint64) {
	for next = turn; next < turn+uint64(len(r)); next++ {
		if w := r[next%uint64(len(r))]; wanted(w) {
			return w, next + 1
		}
	}
	return nil, turn
}

// reads reports whether a session is a member that may be sent a subject.
func (g *group) reads(w *window, name subject.Subject) bool {
	sub := find(w.session.Subscriptions, g.Text)
	return sub != nil && sub.Match(name)
}

// groups are all of them. The zero value is empty.
type groups struct {
	byText  map[string]*group
	byID    map[uint64]*group     // that of the consumer
	index   subject.Index[*group] // those with a connected member, so that the others cost a publish nothing
	matched []*group              // scratch space
	changed []*group
}

// shared returns the subscriptions that are.
func shared(all []topic.Subscription) iter.Seq[*topic.Subscription] {
	return func(yield func(*topic.Subscription) bool) {
		for i := range all {
			if all[i].Group != "" && !yield(&all[i]) {
				return
			}
		}
	}
}

func groupName(text string) string {
	_, groupAndFilter, _ := strings.Cut(text, "/")
	return consume.GroupPrefix + escape(groupAndFilter, "%")
}

// wholeFilter returns a subscription's filter as it was before rights narrowed it.
func wholeFilter(sub *topic.Subscription) topic.Filter {
	if f, err := topic.ParseFilter(sub.Text); err == nil {
		return f
	}
	return sub.Filter
}

func (gs *groups) add(f topic.Filter, queue consumer.MQTTQueue) *group {
	if gs.byText == nil {
		gs.byText, gs.byID = map[string]*group{}, map[uint64]*group{}
	}
	g := &group{Filter: f, queue: queue}
	gs.byText[f.Text], gs.byID[queue.ID()] = g, g
	return g
}

func (gs *groups) touch(g *group) {
	if !g.changed {
		g.changed, gs.changed = true, append(gs.changed, g)
	}
}

// join makes a session a member, unless it is one, and counts it as connected if it is.
func (gs *groups) join(consumers *consumer.Table, w *window, sub *topic.Subscription) {
	f := wholeFilter(sub)
	settings, g := w.session.queueSettings(groupName(f.Text), f.Patterns), gs.byText[f.Text]
	if g == nil {
		g = gs.add(f, consumers.DefineMQTT(settings, 0))
	} else if g.adopts(w.session) {
		consumers.DefineMQTT(settings, 0)
	}
	gs.enrol(g, w)
	gs.touch(g)
}

// adopts reports whether g is to take a session's settings. Those are the server's at its CONNECT, so a later connection knows better.
func (g *group) adopts(s *Session) bool {
	have := g.queue.View().Definition()
	return (have.MaxBytes != s.QueueBytes || have.ByPriority != s.ByPriority) &&
		!slices.ContainsFunc(g.connected, func(w *window) bool { return w.session.Connection > s.Connection })
}

// rejoin is join while loading. It reports whether the group has its consumer.
func (gs *groups) rejoin(consumers *consumer.Table, w *window, sub *topic.Subscription) bool {
	g := gs.byText[sub.Text]
	if g == nil {
		queue := consumers.MQTTQueue(groupName(sub.Text))
		if !queue.Exists() {
			return false
		}
		g = gs.add(wholeFilter(sub), queue)
	}
	gs.enrol(g, w)
	return true
}

func (gs *groups) enrol(g *group, w *window) {
	g.members.add(w)
	if w.session.Connection == 0 {
		return
	}
	if len(g.connected) == 0 {
		for _, p := range g.Patterns {
			gs.index.Add(p, g)
		}
	}
	g.connected.add(w)
}

func (gs *groups) disconnect(w *window, text string) {
	g := gs.byText[text]
	if g.connected.remove(w) && len(g.connected) == 0 {
		for _, p := range g.Patterns {
			gs.index.Remove(p, g)
		}
	}
	gs.touch(g)
}

func (gs *groups) leave(w *window, text string, now int64) {
	gs.disconnect(w, text)
	g := gs.byText[text]
	g.members.remove(w)
	if len(g.members) > 0 {
		return
	}
	delete(gs.byText, text)
	delete(gs.byID, g.queue.ID())
	g.queue.Remove(now)
}

func turnAddress(g *group) history.Address {
	return history.Address{Kind: history.MQTTGroupTurn, Owner: g.queue.ID()}
}

// AppendTo appends the stored form, which is part of the store's format.
func (g *group) AppendTo(dst []byte) []byte {
	return record.AppendUints(dst, g.turn)
}

func (gs *groups) loadTurns(store *history.Store) error {
	return store.Each(history.MQTTGroupTurn, func(at history.Address, r *record.Reader) {
		if g := gs.byID[at.Owner]; g != nil {
			g.turn = r.Uint()
		}
	})
}

// end stores what has changed, and returns the ids of those groups' consumers. The nodes of a cluster must agree on
// the turns. A single node does not store them, so that a standard message need not wait for its disk.
func (gs *groups) end(b *history.Batch) (ids []uint64) {
	for _, g := range gs.changed {
		if len(g.members) == 0 {
			b.Remove(turnAddress(g))
		} else if g.turned && len(b.State().Place) > 0 {
			b.Put(turnAddress(g), g)
		}
		g.changed, g.turned, ids = false, false, append(ids, g.queue.ID())
	}
	gs.changed = nil
	return ids
}
