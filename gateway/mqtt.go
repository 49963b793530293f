package gateway

import (
	"cmp"
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/gateway/presence"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// MaxClientIDBytes bounds the client id of an MQTT session.
const MaxClientIDBytes = 1024

// MQTT gives this node's MQTT connections their sessions.
type MQTT struct {
	*parts
	publisher *Publisher
	presence  *presence.Reporter
	wake      chan struct{} // holds one signal, for [MQTT.run]
	handover  time.Duration // how long a CONNECT waits for the connection of this node that it takes over
	admitting sync.Mutex    // so that no two wills find the same room

	mu     sync.Mutex                       // never held while a session's listener is called
	newest map[mqttsession.Key]*MQTTSession // of each key's connections here, until its end is applied
	closed []closing                        // in order
	due    int64                            // see [mqttsession.Table.Due]
	stats  MQTTStats
}

// MQTTConnect is what a client asks for in its CONNECT.
type MQTTConnect struct {
	ClientID   string // not empty
	CleanStart bool
	Expiry     time.Duration  // mqtt.session_expiry caps it
	Will       *message.Draft // its expiry is counted from when it is published, as if that were now
	WillDelay  time.Duration
	Window     int // mqtt.max_in_flight caps it, and stands in for zero

	// Ended says that the connection has lost its session, and must close: [fault.Replaced] if it was taken over,
	// [fault.StorageFull] if its queue overflowed, or another cause. It is called at most once, perhaps before
	// Connect returns, and must not block.
	Ended func(cause error)
}

// MQTTStats are the totals of the whole cluster.
type MQTTStats = mqttsession.Totals

func newMQTT(p *parts, publisher *Publisher, reporter *presence.Reporter) *MQTT {
	m := &MQTT{
		parts: p, publisher: publisher, presence: reporter, wake: make(chan struct{}, 1), handover: time.Second,
		newest: map[mqttsession.Key]*MQTTSession{},
	}
	m.show(nil, p.inspector.machine.Sessions())
	return m
}

// Stats returns the totals as of the last commit.
func (m *MQTT) Stats() MQTTStats {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats
}

// Connect attaches a connection to its session, and waits for the journal. Unless it fails, [MQTTSession.Close] must follow.
func (m *MQTT) Connect(ctx context.Context, caller *grant.Caller, want MQTTConnect) (*MQTTSession, error) {
	e, err := m.check(ctx, caller, &want)
	if err != nil {
		return nil, err
	}
	release, err := m.admitWill(&e)
	if err != nil {
		return nil, err
	}
	defer release()
	s := &MQTTSession{
		mqtt: m, caller: caller, key: mqttsession.KeyOf(e.Payer, e.ClientID), ended: want.Ended,
		Expiry: time.Duration(e.Expiry) * time.Millisecond, Client: MQTTClient(caller, e.ClientID),
	}
	if s.owner, err = m.presence.AddOwner(ctx, 0, 0, func(error) { s.end(mqttsession.ErrLeaseLost) }); err != nil {
		return nil, err
	}
	m.handOver(ctx, s)
	attached, err := m.attach(ctx, s, e)
	if err != nil {
		return nil, err
	}
	s.link, s.Present, s.resumed = attached.Link, attached.Present, attached.Subscriptions
	s.retained, s.held = attached.Retained, mqttsession.SizeOf(attached.Subscriptions)
	if len(attached.Unreleased) > 0 {
		s.unreleased = newUnreleased(attached.Unreleased)
	}
	s.Outgoing = m.outgoing.Open(s.link, e.Window, m.inspector.lend)
	return s, nil
}

// MQTTClient returns [MQTTSession.Client] for a client id.
func MQTTClient(caller *grant.Caller, clientID string) uint64 {
	id := digest(record.AppendField(record.AppendField(nil, caller.User), clientID))
	return binary.BigEndian.Uint64(id[:]) | 1
}

// check turns a CONNECT into an entry, with the policy written in.
func (m *MQTT) check(ctx context.Context, caller *grant.Caller, want *MQTTConnect) (e entry.MQTTConnect, err error) {
	switch {
	case want.ClientID == "" || len(want.ClientID) > MaxClientIDBytes:
		return e, fault.Errorf(fault.BadRequest, "the client id is %d bytes long; give one of 1 to %d", len(want.ClientID), MaxClientIDBytes)
	case m.hub.State().Level < member.Shared:
		return e, fault.Errorf(fault.Unavailable, "MQTT needs a feature that not all nodes of this cluster have yet; finish the upgrade")
	}
	if err := m.capacity.checkDiskForSessions(); err != nil {
		return e, err
	}
	settings := &m.config.Load().MQTT
	e = entry.MQTTConnect{
		Payer: caller.Payer(), TokenID: caller.TokenID, Issued: max(caller.Issued, 0), ClientID: want.ClientID, CleanStart: want.CleanStart,
		Expiry: m.grantExpiry(want.Expiry), QueueBytes: int64(settings.QueueBytes), Limits: m.limits(),
		Window: min(cmp.Or(want.Window, settings.MaxInFlight), settings.MaxInFlight), ByPriority: m.config.Load().Subjects.Ranked(),
	}
	if want.Will != nil {
		e.WillDelay = want.WillDelay.Milliseconds()
		e.Will, err = m.publisher.compose(ctx, caller, []message.Draft{*want.Will})
	}
	return e, fault.WithoutIndex(err)
}

// grantExpiry returns the milliseconds that a session may outlast its connection. They are whole seconds if the wish is.
func (m *MQTT) grantExpiry(wanted time.Duration) int64 {
	return max(min(wanted, m.config.Load().MQTT.SessionExpiry.Truncate(time.Second)), 0).Milliseconds()
}

func (m *MQTT) limits() entry.MQTTLimits {
	settings := &m.config.Load().MQTT
	return entry.MQTTLimits{Sessions: settings.Sessions, PayerSessions: settings.UserSessions, Bytes: int64(settings.SessionBytes)}
}

// handOver makes s the newest connection of its key, and lets the one before it finish. That may have had its
// DISCONNECT already, and the CONNECT must not pass it, or a will would be published and acknowledged messages sent again.
func (m *MQTT) handOver(ctx context.Context, s *MQTTSession) {
	m.mu.Lock()
	older, gone := m.newest[s.key], make(chan struct{})
	m.newest[s.key] = s
	if older != nil {
		older.gone = gone
	}
	m.mu.Unlock()
	if older == nil {
		return
	}
	older.end(mqttsession.ErrTakenOver)
	patience := time.NewTimer(m.handover)
	defer patience.Stop()
	select {
	case <-gone:
	case <-patience.C:
	case <-ctx.Done():
	}
}

// attach proposes the CONNECT. If that fails it closes s, though not before the entry has had whatever effect it will.
// The will of a client that was never told that it is connected is not published.
func (m *MQTT) attach(ctx context.Context, s *MQTTSession, e entry.MQTTConnect) (*entry.MQTTAttached, error) {
	e.Time, e.Owner = clock.Millis(), s.place()
	answer, abandoned := journal.NewAnswer(), false // which mu guards
	err := cmp.Or(ctx.Err(), m.superseded(s))
	if err == nil {
		err = m.journal.Append(ctx, charged(s.caller, e, true), func(outcome entry.Outcome) {
			m.mu.Lock()
			answer.Give(outcome)
			unwanted := abandoned
			m.mu.Unlock()
			if unwanted || outcome.Err != nil {
				s.Close(false, nil)
			}
		})
	}
	if err != nil {
		s.Close(false, nil)
		return nil, err
	}
	select {
	case outcome := <-answer:
		return outcome.Attached, outcome.Err
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(answer) > 0 {
		outcome := <-answer
		return outcome.Attached, outcome.Err
	}
	abandoned = true
	return nil, ctx.Err()
}

// superseded returns an error if a newer connection has come for the session of s.
func (m *MQTT) superseded(s *MQTTSession) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newest[s.key] != s {
		return mqttsession.ErrTakenOver
	}
	return nil
}

// show follows each commit.
func (m *MQTT) show(ended []mqttsession.Ended, table *mqttsession.Table) {
	for _, change := range table.TakeRoomChanges() {
		m.countWill(change.Room, change.By)
	}
	due := table.Due()
	m.mu.Lock()
	sooner := due < m.due
	m.due, m.stats = due, table.Totals()
	m.mu.Unlock()
	if sooner {
		m.signal()
	}
	for _, e := range ended {
		m.mu.Lock()
		s := m.newest[e.Key]
		m.mu.Unlock()
		if s != nil && s.place() == e.Owner {
			s.end(e.Cause)
		}
	}
}

func (m *MQTT) signal() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}
