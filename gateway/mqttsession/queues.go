package mqttsession

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/topic"
)

// queues keeps the consumers of the sessions and of their share groups. The table calls it after it has changed a session.
type queues struct {
	consumers *consumer.Table    // nil at the first feature level
	windows   map[uint64]*window // by session
	groups    groups
	losses    btree.Set[uint64] // the sessions whose window is lost

	// These belong to the batch.
	batch   *history.Batch
	now     int64
	changed []*window
	changes QueueChanges
}

// ConsumerName returns the name of the consumer that is a session's queue.
func ConsumerName(k Key) string {
	return consume.SessionPrefix + escape(k.User, "%/") + "/" + escape(k.ClientID, "%")
}

// QueueOf returns the name of the consumer through which a session's subscription gets its messages, or nothing if it has none.
func QueueOf(k Key, sub topic.Subscription) string {
	switch {
	case sub.Group != "":
		return groupName(sub.Text)
	case queued(sub):
		return ConsumerName(k)
	default:
		return ""
	}
}

// escape writes control characters and the given ones as a URL would.
func escape(text, special string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || strings.ContainsRune(special, r) {
			fmt.Fprintf(&b, "%%%02X", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func windowAddress(session uint64) history.Address {
	return history.Address{Kind: history.MQTTWindow, Owner: session}
}

// load follows the loading of the sessions, which are in the order of their ids.
func (q *queues) load(store *history.Store, consumers consumer.Engine, sessions []*Session) error {
	q.consumers, _ = consumers.(*consumer.Table)
	err := store.Each(history.MQTTWindow, func(at history.Address, r *record.Reader) {
		i, found := slices.BinarySearchFunc(sessions, at.Owner, func(s *Session, id uint64) int { return cmp.Compare(s.ID, id) })
		if !found || q.consumers == nil {
			r.Damaged = true
			return
		}
		w := q.windowOf(sessions[i])
		w.read(r)
		if w.lost {
			q.losses.Insert(at.Owner)
			return
		}
		w.queue = q.consumers.MQTTQueue(ConsumerName(w.session.Key))
		for sub := range shared(w.session.Subscriptions) {
			r.Damaged = r.Damaged || !q.groups.rejoin(q.consumers, w, sub)
		}
	})
	return errors.Join(err, q.groups.loadTurns(store))
}

// begin precedes the other calls for each entry of the table. The consumers are a [consumer.Table] by then.
func (q *queues) begin(b *history.Batch, consumers consumer.Engine, now int64) {
	q.batch, q.now = b, now
	q.consumers, _ = consumers.(*consumer.Table)
}

// end stores what a batch has changed, and returns that.
func (q *queues) end(b *history.Batch) QueueChanges {
	for _, w := range q.changed {
		w.changed = false
		id := w.session.ID
		if q.windows[id] == w {
			b.Put(windowAddress(id), w)
		} else {
			b.Remove(windowAddress(id))
		}
		q.changes.Sessions = append(q.changes.Sessions, id)
	}
	changes := q.changes
	changes.Groups = q.groups.end(b)
	q.changed, q.changes = nil, QueueChanges{}
	return changes
}

// windowOf returns that of a session, which it makes if need be.
func (q *queues) windowOf(s *Session) *window {
	if q.windows == nil {
		q.windows = map[uint64]*window{}
	}
	if q.windows[s.ID] == nil {
		q.windows[s.ID] = &window{session: s, connection: s.Connection}
	}
	return q.windows[s.ID]
}

func (q *queues) touch(w *window) {
	if !w.changed {
		w.changed, q.changed = true, append(q.changed, w)
	}
}

// subscribed follows a change of a session's subscriptions, and gets those from before.
func (q *queues) subscribed(s *Session, before []topic.Subscription) {
	if q.windows[s.ID] == nil && !slices.ContainsFunc(s.Subscriptions, queued) {
		return
	}
	w := q.windowOf(s)
	if w.lost {
		return
	}
	q.touch(w)
	for sub := range shared(before) {
		if find(s.Subscriptions, sub.Text) == nil {
			q.groups.leave(w, sub.Text, q.now)
		}
	}
	q.follow(w)
}

// follow brings a session's own consumer and its groups up to date with its subscriptions and its connection.
func (q *queues) follow(w *window) {
	s := w.session
	for sub := range shared(s.Subscriptions) {
		q.groups.join(q.consumers, w, sub)
	}
	patterns := ownPatterns(s.Subscriptions)
	if len(patterns) > 0 || w.queue.Exists() {
		w.queue = q.consumers.DefineMQTT(s.queueSettings(ConsumerName(s.Key), patterns), s.ID)
		q.removeIfUnused(w)
	}
}

// ownPatterns returns what a session's own consumer selects.
func ownPatterns(subscriptions []topic.Subscription) subject.Set {
	var patterns []subject.Pattern
	for i := range subscriptions {
		if sub := &subscriptions[i]; sub.Group == "" && sub.QoS > 0 {
			patterns = append(patterns, sub.Patterns...)
		}
	}
	return subject.NewSet(patterns...)
}

// checkOverlaps bounds the work of choosing a session's queues, and how many of them have the same message. Nodes must agree on that.
func checkOverlaps(subscriptions []topic.Subscription) error {
	const maxPairs = 4096
	if queue.OverlapsExceed(ownPatterns(subscriptions), maxPairs) {
		return fault.Errorf(fault.TooLarge, "more than %d pairs of this session's filters at QoS 1 and 2 would overlap; use fewer, wider filters", maxPairs)
	}
	return nil
}

// removeIfUnused removes a session's consumer once it selects nothing and has nothing left.
func (q *queues) removeIfUnused(w *window) {
	if !w.queue.Exists() || len(w.queue.View().Definition().Subjects) > 0 {
		return
	}
	if counts := w.queue.View().Counts(); counts.Pending+counts.InFlight == 0 {
		w.queue.Remove(q.now)
		w.queue = consumer.MQTTQueue{}
	}
}

// attached follows a CONNECT. At a takeover, detached comes first.
func (q *queues) attached(s *Session) {
	if w := q.windows[s.ID]; w != nil && !w.lost {
		w.connection, w.resumed = s.Connection, w.last
		q.touch(w)
		q.follow(w)
	}
}

// detached follows the end of a session's connection.
func (q *queues) detached(s *Session) {
	w := q.windows[s.ID]
	if w == nil || w.lost {
		return
	}
	q.touch(w)
	for sub := range shared(s.Subscriptions) {
		q.groups.disconnect(w, sub.Text)
	}
}

// ended follows the end of a session, which is detached and still has its subscriptions.
func (q *queues) ended(s *Session) {
	if w := q.windows[s.ID]; w != nil {
		q.empty(w)
		q.losses.Delete(s.ID)
		delete(q.windows, s.ID)
	}
}

// empty takes a session out of its groups, and removes its queue. Its groups' messages go to other members,
// but for those at QoS 2, which its client may have, and at QoS 0.
func (q *queues) empty(w *window) {
	q.touch(w)
	if w.lost {
		return
	}
	l := landings{queues: q, window: w}
	for i := range w.packets {
		switch p := &w.packets[i]; {
		case p.received:
			l.finish(p, consume.Acked)
		case p.shared && p.qos == 1:
			l.finish(p, consume.Pending)
		default:
			l.finish(p, consume.Dropped)
		}
	}
	l.apply()
	for sub := range shared(w.session.Subscriptions) {
		q.groups.leave(w, sub.Text, q.now)
	}
	if w.queue.Exists() {
		w.queue.Remove(q.now)
	}
	w.queue, w.lost = consumer.MQTTQueue{}, true
}

// inFlight returns how many packets a session has.
func (q *queues) inFlight(s *Session) int {
	if w := q.windows[s.ID]; w != nil {
		return len(w.packets)
	}
	return 0
}

// queued reports whether a subscription needs a consumer.
func queued(sub topic.Subscription) bool {
	return sub.QoS > 0 || sub.Group != ""
}

func (s *Session) queueSettings(name string, patterns subject.Set) consume.Settings {
	return consume.Settings{Name: name, Subjects: patterns, MaxBytes: s.QueueBytes, ByPriority: s.ByPriority}
}
