// Package recent remembers the latest refusals and disconnections of a node's users, for an admin to look up.
//
// It is in memory only, and has nothing for a user to whom nothing has happened. It holds no token and no message data.
package recent

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"sync"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// The codes of the disconnections that no client is told about.
const (
	Closed   fault.Code = "closed" // by the client
	Lost     fault.Code = "lost"
	TimedOut fault.Code = "timed_out"
)

// A Client is to whom something has happened.
type Client struct {
	Caller     *grant.Caller // nil if it has shown no good token
	Transport  string
	Connection string
	ClientID   string
	Address    netip.Addr
}

// A Log is the record of one node. The zero value is empty. It is safe for concurrent use, and calls nothing under its lock.
type Log struct {
	mu sync.Mutex
	// Each has limits of its own, so that clients who come and go push out nothing that the server has decided.
	refusals, dismissals, departures history
}

// Refused records that an attempt has failed. A [grant.TokenError] counts for the user of its token.
func (l *Log) Refused(c Client, a Attempt, cause error) {
	if token, ok := errors.AsType[*grant.TokenError](cause); ok {
		c.Caller = &grant.Caller{User: token.User, TokenID: token.TokenID}
	}
	l.add(&l.refusals, wire.Refusal, c, a, cause)
}

// Disconnected records the end of a connection.
func (l *Log) Disconnected(c Client, cause error) {
	to, code := &l.dismissals, fault.Public(cause).Code
	if code == Closed || code == Lost {
		to = &l.departures
	}
	l.add(to, wire.Disconnection, c, Attempt{}, cause)
}

func (l *Log) add(to *history, kind string, c Client, a Attempt, cause error) {
	if c.Caller == nil || c.Caller.Anonymous() {
		return
	}
	e := newEvent(kind, c, a, cause)
	l.mu.Lock()
	defer l.mu.Unlock()
	to.add(e, clock.Millis())
}

// Of returns a user's events, newest first. The caller must not change their subjects.
// Without subjects, it leaves out the events that an erasure could remove.
func (l *Log) Of(user string, subjects bool) (events []wire.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.histories() {
		h.expire(clock.Millis())
		for _, e := range slices.Backward(h.byUser[user]) {
			if subjects || len(e.names) == 0 {
				events = append(events, e.Event)
			}
		}
	}
	slices.SortStableFunc(events, func(a, b wire.Event) int { return cmp.Compare(b.Time, a.Time) })
	return events
}

// Erase removes the events whose subjects or reason may name something that the patterns select.
func (l *Log) Erase(patterns subject.Set) {
	var erased subject.Index[struct{}]
	for _, p := range patterns {
		erased.Add(p, struct{}{})
	}
	l.remove(func(name subject.Pattern) bool {
		return erased.AnyOverlapping(name, func(struct{}) bool { return true })
	})
}

// EraseAll removes the events that name any subject, for a node that may have missed an erasure.
func (l *Log) EraseAll() {
	l.remove(func(subject.Pattern) bool { return true })
}

func (l *Log) remove(unwanted func(subject.Pattern) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.histories() {
		h.removeIf(func(e *event) bool { return slices.ContainsFunc(e.names, unwanted) })
	}
}

func (l *Log) histories() []*history {
	return []*history{&l.dismissals, &l.departures, &l.refusals}
}
