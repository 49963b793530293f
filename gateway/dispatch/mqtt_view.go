package dispatch

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// A reader is the consumer of a connected session or of a share group, as of the last durable batch.
type reader struct {
	outgoing *Outgoing // nil for a group
	consumer uint64
	queues   []uint64 // under which it has links
	ready    bool     // it has a message to deal, and a group also a member here with room for that
	urgent   bool

	queued    [2]bool // by lane, whether it is among the waiting
	proposing bool    // its entry is in the journal
}

// due reports whether it has an entry to propose.
func (r *reader) due() bool {
	o := r.outgoing
	if o == nil {
		return r.ready && !r.proposing
	}
	return !r.proposing && (o.hungry() || o.traffic != nil && o.traffic.owes())
}

// A link leads from a queue to a reader, so that a publish finds the connected sessions and no others.
type link struct {
	queue  uint64
	reader *reader
}

func (l link) less(other link) bool {
	return cmp.Or(cmp.Compare(l.queue, other.queue), cmp.Compare(l.reader.consumer, other.reader.consumer)) < 0
}

// read brings r up to date with its consumer, which need not exist.
func (m *MQTT) read(r *reader, queue consumer.MQTTQueue, ready bool) {
	if !queue.Exists() || queue.ID() != r.consumer {
		m.follow(r, nil)
	}
	r.ready, r.urgent = ready, ready && queue.View().Urgent()
	if queue.Exists() {
		r.consumer, m.scratch = queue.ID(), queue.View().Queues(m.scratch[:0])
		m.follow(r, m.scratch)
	}
}

func (m *MQTT) follow(r *reader, queues []uint64) {
	if slices.Equal(r.queues, queues) {
		return
	}
	for _, id := range r.queues {
		m.links.Delete(link{id, r})
	}
	r.queues = slices.Clone(queues)
	for _, id := range queues {
		m.links.Set(link{id, r})
	}
}

// Open returns the Outgoing of a connection that its session has just got. Look lends the state machine between two batches.
func (m *MQTT) Open(l entry.MQTTLink, window int, look func(func(*state.Machine))) *Outgoing {
	o := &Outgoing{mqtt: m, link: l, window: window}
	o.outgoing = o
	look(func(machine *state.Machine) {
		m.mu.Lock()
		defer m.mu.Unlock()
		before := m.outgoing[l.Session]
		if o.closed = m.stopped || before != nil && before.link.Connection > l.Connection; o.closed {
			return
		}
		if before != nil {
			before.close()
		}
		m.outgoing[l.Session] = o
		v := m.viewOf(machine)
		v.session(l.Session)
		if w, ok := v.queues.Window(l.Session); ok && !o.closed {
			for _, id := range w.Groups() {
				v.group(id)
			}
		}
	})
	return o
}

// CountConnections returns how many a consumer of MQTT has on this node.
func (m *MQTT) CountConnections(machine *state.Machine, consumer uint64) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return machine.MQTTQueues().Connected(consumer, m.isLocal)
}

func (m *MQTT) isLocal(session uint64) bool {
	return m.outgoing[session] != nil
}

// Show brings the connections up to date with a batch, and returns how many urgent entries are then to be proposed.
// Only the goroutine that applies calls it.
func (m *MQTT) Show(commit *state.Commit, machine *state.Machine) (urgentEntries int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.reach(commit.State.Head)
	if len(m.outgoing)+len(m.groups) == 0 {
		return 0
	}
	v, changes := m.viewOf(machine), &commit.Consumers
	for _, id := range commit.Queues.Sessions {
		v.session(id)
	}
	for _, id := range commit.Queues.Groups {
		v.group(id)
	}
	for id := range changes.Consumers {
		if owner := v.queues.Owner(id); owner != 0 {
			v.session(owner)
		} else {
			v.group(id)
		}
	}
	v.grown(changes)
	v.share(commit.Queues.Standard)
	if erasing := changes.Erased || len(commit.Erasures.Asked) > 0; erasing || changes.Superseded {
		v.withdraw(erasing)
	}
	return len(m.lanes[urgent].waiting)
}

// reach ends the showing of a batch.
func (m *MQTT) reach(head uint64) {
	m.head = head
	for _, o := range m.early {
		o.wake()
	}
	m.early = nil
}

// An mqttView is the state machine while the lock is held too.
type mqttView struct {
	*MQTT
	queues    mqttsession.Queues
	consumers consumer.Engine
}

func (m *MQTT) viewOf(machine *state.Machine) mqttView {
	return mqttView{m, machine.MQTTQueues(), machine.Consumers()}
}

func (v mqttView) cancelled(s *slot) bool {
	return v.consumers.Marks().Cancelled(s.Subject, s.Seq)
}

func (v mqttView) session(id uint64) {
	o := v.outgoing[id]
	if o == nil {
		return
	}
	w, ok := v.queues.Window(id)
	if ok {
		o.update(w, v.cancelled)
	} else if o.copied != 0 || o.consumer != 0 { // the session has ended
		o.close()
	}
	v.noteSending(o)
}

func (v mqttView) noteSending(o *Outgoing) {
	if t := o.traffic; t != nil && len(t.unsent)+len(t.standard.waiting) > 0 {
		v.sending[o] = struct{}{}
	}
}

func (v mqttView) group(id uint64) {
	queue, ready := v.queues.Group(id, v.isLocal)
	r := v.groups[id]
	if r == nil && !queue.Exists() {
		return
	}
	if r == nil {
		r = new(reader)
		v.groups[id] = r
	}
	v.read(r, queue, ready)
	v.enqueue(r)
	if !queue.Exists() {
		delete(v.groups, id)
	}
}

// grown has the readers of the queues that have new entries ask for them. It does not look at a session's consumer,
// so the answer to a publish need not wait for a look at each of a fleet.
func (v mqttView) grown(changes *consumer.Changes) {
	var groups []uint64
	var first reader
	for _, change := range changes.Queues {
		v.links.Ascend(link{change.Queue, &first}, func(l link) bool {
			r := l.reader
			_, updated := changes.Consumers[r.consumer]
			switch {
			case l.queue != change.Queue:
				return false
			case updated:
			case r.outgoing == nil:
				groups = append(groups, r.consumer)
			default:
				r.ready, r.urgent = true, r.urgent || change.Rank == message.HighRank
				v.enqueue(r)
			}
			return true
		})
	}
	for _, id := range groups {
		v.group(id)
	}
}

func (v mqttView) share(all []mqttsession.Standard) {
	for i := range all {
		s := &all[i]
		if o := v.outgoing[s.Session]; o != nil && !o.closed {
			v.standard.add(&o.busy().standard, Sending{Message: new(push.Encode(&s.Message, message.Cursor{})), Shared: s.Shared})
			v.noteSending(o)
			v.consider(o)
		}
	}
}

// withdraw keeps from being sent what has been superseded or erased since it was dealt. An erasure takes all
// standard messages that still wait, whatever their subjects.
func (v mqttView) withdraw(erasing bool) {
	for o := range v.sending {
		t := o.traffic
		w, ok := v.queues.Window(o.link.Session)
		if !ok || t == nil || len(t.unsent)+len(t.standard.waiting) == 0 {
			delete(v.sending, o)
			continue
		}
		for _, s := range t.unsent {
			if !s.lapsed && (v.cancelled(s) || erasing && !w.Holds(s.Number)) {
				s.lapsed = true
				t.unload(s)
			}
		}
		if erasing {
			t.standard.clear()
		}
		v.consider(o)
	}
}
