package session

import (
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/recent"
)

// Why connections end without the server's word, for [Session.NoteEnd].
var (
	ErrClosed = fault.Errorf(recent.Closed, "the client closed the connection")
	errSilent = fault.Errorf(recent.TimedOut, "the client answered no heartbeat, or took too long over one request")
	ErrLost   = fault.Errorf(recent.Lost, "the connection broke off without a goodbye; the client, a proxy or the network dropped it")
)

// NoteRefusal records, for an admin to see, that something was refused. The session does that
// itself for [Session.Publish] and the verdicts, and for the channels that lose their place.
func (s *Session) NoteRefusal(attempt recent.Attempt, cause error) {
	s.host.Events.Refused(s.client(s.Caller()), attempt, cause)
}

// NoteEnd records why the connection ends, unless that has been done. It comes before the closing, where the listener
// knows better than the session. Nil records nothing, for a connection that has been noted as refused.
func (s *Session) NoteEnd(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteEnd(cause)
}

func (s *Session) noteEnd(cause error) {
	if s.running && cause != nil {
		s.host.Events.Disconnected(s.client(s.caller), cause)
	}
	s.running = false
}

// noteLoss records that a channel has been ended against the client's will.
func (ch *channel) noteLoss(s *Session, cause error) {
	var standing push.Standing
	ch.source.Describe(&standing)
	attempt := recent.On(recent.Subscribe, standing.Subjects)
	if standing.Kind == "worker" {
		attempt = recent.Attempt{Action: recent.Consume, Consumer: standing.Consumer}
	}
	s.NoteRefusal(attempt, cause)
}

func (s *Session) client(caller *grant.Caller) recent.Client {
	c := recent.Client{Caller: caller, Transport: s.Outbox.codec.Name, ClientID: s.Outbox.clientID(), Address: s.Address()}
	if s.registration.ID != 0 {
		c.Connection = s.Name()
	}
	return c
}

func (o *Outbox) clientID() string {
	if o.codec.ClientID == nil {
		return ""
	}
	return o.codec.ClientID(o.transport)
}
