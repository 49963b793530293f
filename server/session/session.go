// Package session is the life of one client, whatever its protocol: its registration, its
// caller and deadlines, its subscriptions and workers, and the order of its requests and replies.
//
// A session owns no socket, goroutine or timer. Its listener lends it those through a
// [Transport], and gives it the protocol's few frames in a [Codec].
package session

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway/presence"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
)

// A Transport is one connection of a listener. Its methods must not block or call the session.
type Transport interface {
	// Wake says that frames wait. The transport writes what [Session.Gather] gives
	// it and then calls [Session.Flushed]; until then it is not woken again.
	Wake()
	// SetTimer asks for one call of [Session.Tick], in place of any that was asked for before.
	SetTimer(after time.Duration)
	// Alive is asked at each heartbeat, and a connection that is not is cut.
	Alive(now time.Time) bool
	// Cut closes the connection without a word.
	Cut()
}

// A Codec is what a session must know of a protocol.
type Codec struct {
	Name       string // in the list of connections
	Encoder    push.Encoder
	Packer     Packer                         // nil if the connection cannot compress
	WriteBytes int                            // a write ends at the first frame that reaches this
	Heartbeat  []byte                         // the frames of one
	Farewell   func(Transport, Ending) []byte // the last frames, when the server ends the session

	ClientID func(Transport) string // what the client calls itself; may be nil, and takes no lock
	Lingers  bool                   // the transport is woken at a close even without last frames, to end its half of the connection
}

// A Session is one client. It is embedded by value, so that an idle connection stays cheap.
type Session struct {
	// What a delivery touches comes first, so that it takes few cache lines.
	Outbox   Outbox
	Channels Channels
	Requests Requests

	host         *Host
	registration admit.Registration
	owner        *presence.Owner // nil until it publishes an ephemeral value; requests only

	mu        sync.Mutex // taken before the outbox's; never held across I/O, nor while calling the gateway
	caller    *grant.Caller
	deadlines deadlines
	running   bool // it has started, and its end has yet to be noted
	closing   bool // the last frames are on their way
	dismissed bool // by the server, so requests that still wait are dropped
}

// Init prepares s, which must not be copied afterwards.
func (s *Session) Init(host *Host, codec *Codec, transport Transport, caller *grant.Caller, from netip.Addr) {
	s.host, s.caller, s.registration.Address = host, caller, from
	s.Outbox.codec, s.Outbox.transport = codec, transport
	s.Channels.session, s.Requests.session = s, s
	now := instantOf(time.Now())
	s.deadlines = deadlines{beat: now + host.Config.Load().Heartbeat, token: now + TokenTimeout}
}

// Start registers s, unless a limit is reached or its token is revoked. Either way, [Session.Release] must follow.
func (s *Session) Start() error {
	if err := s.host.Limits.Registry.Add(&s.registration, s, s.caller); err != nil {
		return err
	}
	s.mu.Lock()
	s.running = !s.closing
	s.setTimer()
	s.mu.Unlock()
	s.closeIfDrained() // the drain may have passed already
	return nil
}

// Finish ends the channels, and has the ephemeral values deleted. It follows the last request, and may wait for the journal.
func (s *Session) Finish() {
	s.Channels.close()
	s.disown()
}

// Release gives up the registration, once the connection is gone.
func (s *Session) Release() {
	if s.registration.ID != 0 {
		s.host.Limits.Registry.Remove(&s.registration)
	}
}

// Host returns the one that s was given.
func (s *Session) Host() *Host {
	return s.host
}

// Name returns the name by which the client and an admin know s.
func (s *Session) Name() string {
	return s.host.Limits.Registry.Name(&s.registration)
}

// Address returns the client's.
func (s *Session) Address() netip.Addr {
	return s.registration.Address
}

// Describe implements [admit.Client].
func (s *Session) Describe(into *wire.Connection) {
	into.Transport, into.Subscriptions = s.Outbox.codec.Name, len(slices.DeleteFunc(s.Channels.all(), (*channel).dismissed))
	into.ClientID = s.Outbox.clientID()
}

// Caller returns who the client is at present.
func (s *Session) Caller() *grant.Caller {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.caller
}

// Payer returns who is charged for the client at present.
func (s *Session) Payer() fair.Payer {
	return s.Caller().Payer()
}

// SetCaller changes who the client is, unless a limit or a revocation forbids it.
// Another user does not inherit the ephemeral values.
// It ends the channels that the new grant does not cover, and returns them. Those that the back end may allow wait for its answer instead.
func (s *Session) SetCaller(caller *grant.Caller) ([]Denial, error) {
	if caller.Payer() != s.Payer() {
		s.Outbox.awaitAnswers()
		s.disown()
	}
	if err := s.host.Limits.Registry.SetCaller(&s.registration, caller); err != nil {
		return nil, caller.Blame(err)
	}
	s.mu.Lock()
	s.caller = caller
	s.setTimer()
	s.mu.Unlock()
	return s.Channels.removeDenied(caller), nil
}

// Flushed ends the writes of one [Transport.Wake], and wakes the transport again if more is owed.
func (s *Session) Flushed() {
	s.Outbox.dropLongTurn() // there is one only if a write has failed
	s.Outbox.flushed()
}

// Greet queues the frames that accept a client, unless the session is closing, and reports whether it did.
// It never calls accept at the same time as [Codec.Farewell], so that can tell whether the client has been accepted.
func (s *Session) Greet(accept func() []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.Outbox.Reply(accept())
	}
	return !s.closing
}

// Dismiss tells the client why its session ends, after whatever is already on its way.
func (s *Session) Dismiss(status uint16, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dismiss(Ending{status, cause})
}

func (s *Session) dismiss(ending Ending) {
	s.dismissed = true
	s.noteEnd(ending.Cause)
	if !s.closing {
		s.close(s.Outbox.codec.Farewell(s.Outbox.transport, ending))
	}
}

// Close makes the given frames the last, as in answer to a client's goodbye.
func (s *Session) Close(last []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteEnd(ErrClosed)
	s.close(last)
}

func (s *Session) close(last []byte) {
	if !s.closing {
		s.closing = true
		s.Outbox.close(last)
		s.deadlines.beat = instantOf(time.Now()) + closeGrace
		s.setTimer()
	}
}

// Abort drops what waits to be sent, and cuts the connection.
func (s *Session) Abort() {
	s.NoteEnd(ErrLost)
	s.Close(nil)
	s.Outbox.discard()
	s.Outbox.transport.Cut()
}

// Mute drops what waits to be sent, and all that follows. Requests go on.
func (s *Session) Mute() {
	s.Outbox.close(nil)
	s.Outbox.discard()
}

func (s *Session) closeIfDrained() {
	ending := s.host.Ending()
	if ending != nil && s.Outbox.answered() {
		s.Dismiss(ending.Status, ending.Cause)
	}
}
