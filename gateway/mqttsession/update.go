package mqttsession

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
)

// The work that one entry may do, in records written. Nodes must agree on these.
const (
	entryWork   = 2048
	sessionWork = 8 // to detach or end one, beside its subscriptions
	willWork    = 8 // to publish one, beside its KiB
)

// The reasons why a connection has no session.
var (
	ErrDetached  = fault.Errorf(fault.Unavailable, "this connection no longer has its session; connect again")
	ErrTakenOver = fault.Errorf(fault.Replaced, "another connection has taken over this client id; give each client an id of its own")
	ErrLeaseLost = fault.Errorf(fault.Unavailable, "this node was out of touch with its cluster for so long that its connections count as ended; connect again")

	errRevoked   = fault.Errorf(fault.TokenExpired, `the token has been revoked; get a new one, with an "iat" of now`)
	errQueueLost = fault.Errorf(fault.StorageFull, "the session has ended, because its queue overflowed (mqtt.queue_bytes) or was deleted; connect and subscribe again")
)

// An update is one entry while it is applied.
type update struct {
	*Table
	machine Machine
	now     int64
	work    int // what is left
}

func (t *Table) update(m Machine, now int64) *update {
	t.batch.Stamp(now)
	t.queues.begin(t.batch, m.Consumers(), now)
	return &update{Table: t, machine: m, now: now, work: entryWork}
}

// Apply applies one of the table's entries.
func (t *Table) Apply(m Machine, e entry.Entry) (outcome entry.Outcome) {
	switch e := e.(type) {
	case entry.MQTTConnect:
		outcome.Attached, outcome.Err = t.update(m, e.Time).connect(&e)
	case entry.MQTTDisconnect:
		outcome.Changed = t.update(m, e.Time).disconnect(e.Ends)
	case entry.MQTTChange:
		outcome.Err = t.update(m, e.Time).change(&e)
		outcome.Seq = t.batch.State().Head
		if s := t.byID[e.Link.Session]; s != nil {
			outcome.Changed = int(SizeOf(s.Subscriptions))
		}
	case entry.MQTTRetained:
		outcome.Err = t.update(m, e.Time).saveRetained(&e)
	case entry.MQTTPublish:
		outcome = t.publishOnce(m, &e)
	case entry.MQTTRelease:
		outcome = t.release(e)
	case entry.MQTTSweep:
		outcome.Unfinished = !t.update(m, e.Time).sweep()
	}
	return outcome
}

func (u *update) connect(e *entry.MQTTConnect) (*entry.MQTTAttached, error) {
	key := KeyOf(e.Payer, e.ClientID)
	switch {
	case !u.machine.Leased(e.Owner.Node):
		return nil, ErrLeaseLost
	case key.User != "" && u.machine.Revoked(e.TokenID, key.User, e.Issued, u.now):
		return nil, errRevoked
	case u.attachedBy(e.Owner) != nil:
		return nil, fault.Errorf(fault.Conflict, "this connection has a session already")
	}
	old := u.byKey[key]
	present := old != nil && !e.CleanStart && old.resumable(u.now) && !u.queues.checkLost(old)
	if err := u.makeRoom(needOf(e, key, old, present), e.Limits); err != nil {
		return nil, err
	}

	s := old
	if present {
		u.resume(s)
	} else {
		if old != nil {
			u.end(old, ErrTakenOver)
		}
		s = &Session{ID: u.turns + 1, Key: key}
		u.byID[s.ID], u.byKey[key] = s, s
	}
	s.account = u.accounts.of(e.Payer)
	if s.User != "" {
		s.User = s.account.payer.Name // one copy for all its sessions
	}
	s.turn = u.nextTurn()
	s.Connection, s.owner, s.leftAt = s.turn, e.Owner, 0
	s.Expiry, s.QueueBytes, s.Window, s.ByPriority = e.Expiry, e.QueueBytes, e.Window, e.ByPriority
	u.setWill(s, e)
	u.index(s)
	u.put(s.address(history.MQTTSession), s, present || s.Expiry > 0)
	u.queues.attached(s)
	return &entry.MQTTAttached{
		Link: entry.MQTTLink{Session: s.ID, Connection: s.Connection}, Present: present, Subscriptions: s.Subscriptions, Unreleased: s.unreleased.list(),
		Retained: s.retained.list(),
	}, nil
}

func needOf(e *entry.MQTTConnect, key Key, old *Session, present bool) need {
	n := need{payer: e.Payer, session: old, bytes: willBytes(e)}
	switch {
	case present:
		n.bytes -= old.will.size()
	case old != nil:
		n.bytes += key.size() - old.bytes
	default:
		n.bytes, n.sessions = n.bytes+key.size(), 1
	}
	return n
}

// resume readies a session for a new connection, and leaves it out of the trees. The will of the last one is published unless its delay has yet to pass.
func (u *update) resume(s *Session) {
	u.unindex(s)
	if s.attached() {
		u.cut(s, ErrTakenOver)
	}
	u.finishWill(s, s.will != nil && s.due() <= u.now)
}

func (u *update) attachedBy(owner entry.MQTTOwner) *Session {
	s, _ := u.byOwner.Get(&Session{owner: owner})
	return s
}

func (u *update) disconnect(ends []entry.MQTTEnd) (done int) {
	for ; done < len(ends) && u.work > 0; done++ {
		s := u.attachedBy(ends[done].Owner)
		if s != nil {
			u.detach(s, ends[done], nil)
		}
	}
	return done
}

// EndLease detaches some of the sessions that are attached under a lease, and reports whether that was all.
func (t *Table) EndLease(m Machine, node uint64, now int64) (done bool) {
	if t.byOwner.Len() == 0 {
		return true
	}
	for u := t.update(m, now); ; {
		s := firstFrom(t.byOwner, &Session{owner: entry.MQTTOwner{Node: node}})
		switch {
		case s == nil || s.owner.Node != node:
			return true
		case u.work <= 0:
			return false
		}
		u.detach(s, entry.MQTTEnd{Will: true, Expiry: entry.SameExpiry}, ErrLeaseLost)
	}
}

// detach follows the end of a session's connection. The cause is nil if the connection knows.
func (u *update) detach(s *Session, how entry.MQTTEnd, cause error) {
	lasted := s.Expiry > 0
	if !how.Will {
		u.finishWill(s, false)
	}
	if lasted && how.Expiry != entry.SameExpiry {
		s.Expiry = how.Expiry
		u.batch.Put(s.address(history.MQTTSession), s) // so that even its end is synced
	}
	if s.Expiry == 0 || s.revoked() {
		u.end(s, cause)
		return
	}
	u.work -= sessionWork
	u.unindex(s)
	u.cut(s, cause)
	u.settle(s)
}

// cut parts a session that is out of the trees from its connection.
func (u *update) cut(s *Session, cause error) {
	if cause != nil {
		u.ended = append(u.ended, Ended{s.Key, s.owner, cause})
	}
	s.Connection, s.owner, s.leftAt = 0, entry.MQTTOwner{}, u.now
	u.queues.detached(s)
}

// settle stores a session whose client has just left, and puts it back into the trees.
func (u *update) settle(s *Session) {
	if s.will != nil && s.will.delay == 0 {
		u.finishWill(s, true)
	}
	s.turn = u.nextTurn()
	u.index(s)
	u.batch.Put(s.address(history.MQTTSession), s)
}

// end removes a session, and publishes its will. The cause is for its connection, if it has one that does not know.
func (u *update) end(s *Session, cause error) {
	u.work -= sessionWork + len(s.Subscriptions) + len(s.unreleased) + u.queues.inFlight(s)
	if u.queues.isLost(s) {
		u.totals.Overflowed++
	}
	u.unindex(s)
	if s.attached() {
		u.cut(s, cause)
	}
	delete(u.byID, s.ID)
	delete(u.byKey, s.Key)
	u.queues.ended(s)
	u.finishWill(s, true)

	u.remove(s.address(history.MQTTSession), s.Expiry > 0)
	for i := range s.Subscriptions {
		u.batch.RemoveUnsynced(s.subscriptionAddress(s.Subscriptions[i].Text))
	}
	for _, w := range s.unreleased {
		u.batch.RemoveUnsynced(s.wordAddress(w))
	}
	u.removeRetained(s)
	if s.revoked() {
		u.forgetRevocation(s.account)
	}
}

// sweep reports whether it has done all that is due.
func (u *update) sweep() (done bool) {
	for _, id := range u.queues.lost(entryWork / sessionWork) {
		s := u.byID[id]
		if s != nil && u.work > 0 {
			u.end(s, errQueueLost)
		}
	}
	for u.work > 0 && u.accounts.revoked.Len() > 0 {
		a, _ := u.accounts.revoked.Min()
		u.end(u.accounts.firstRevoked(a), errRevoked)
	}
	for u.work > 0 && u.byDue.Len() > 0 {
		s, _ := u.byDue.Min()
		switch {
		case s.due() > u.now:
			return u.Due() > u.now
		case s.resumable(u.now):
			u.unindex(s)
			u.finishWill(s, true)
			u.index(s)
		default:
			u.end(s, nil)
		}
	}
	return u.Due() > u.now
}
