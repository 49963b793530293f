// Package mqttsession is the table of MQTT sessions: their connections, subscriptions and wills, and the ids of the
// QoS 2 messages that their clients have yet to release.
//
// Like the rest of apply, it has no clock and takes no lock.
package mqttsession

import (
	"strings"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/topic"
)

// A Key names a session. All anonymous callers are the user "".
type Key struct{ User, ClientID string }

// KeyOf returns the key of a payer's session.
func KeyOf(payer fair.Payer, clientID string) Key {
	if payer.Kind != fair.User {
		return Key{ClientID: clientID}
	}
	return Key{User: payer.Name, ClientID: clientID}
}

// A Session is what the server keeps of one client.
type Session struct {
	ID uint64 // never used again
	Key

	// Subscriptions are sorted by their text. A change makes a new slice, so others may keep this one.
	Subscriptions []topic.Subscription

	// Connection numbers the present connection, and is zero while the client is absent. No number is used twice.
	Connection uint64

	// These are as the last CONNECT gave them.
	Expiry     int64 // milliseconds; at zero the session ends with its connection
	QueueBytes int64 // how much may wait for it
	Window     int   // how many messages its client may have unanswered
	ByPriority bool  // its queue must tell the priorities apart, which takes three times the memory

	owner      entry.MQTTOwner // of the present connection
	turn       uint64          // the number that it drew when it was last attached or detached
	leftAt     int64           // while the client is absent
	account    *account
	bytes      int64 // that its account is charged
	will       *will
	unreleased IDSet
	retained   *retained
}

func (s *Session) attached() bool {
	return s.Connection != 0
}

// due returns when an absent session next needs a sweep.
func (s *Session) due() int64 {
	if s.will != nil {
		return s.leftAt + min(s.will.delay, s.Expiry)
	}
	return s.leftAt + s.Expiry
}

// resumable reports whether anything is left of s for a connection that comes at now.
func (s *Session) resumable(now int64) bool {
	return s.Expiry > 0 && (s.attached() || now < s.leftAt+s.Expiry) && !s.revoked()
}

func (s *Session) revoked() bool {
	return s.turn <= s.account.revokedThrough
}

// What things count for mqtt.session_bytes, beside their texts. Nodes must agree on these.
const (
	sessionBytes      = 512
	subscriptionBytes = 128
	patternBytes      = 32

	// Subscriptions at QoS 1 and 2 need a consumer, and a queue for each pattern.
	consumerBytes = 1024
	queueBytes    = 512
	segmentBytes  = 256
)

func (k Key) size() int64 {
	return sessionBytes + int64(len(k.User)+len(k.ClientID))
}

// SizeOf returns what subscriptions count for against the limit on all sessions.
func SizeOf(subscriptions []topic.Subscription) (bytes int64) {
	queued := false
	for i := range subscriptions {
		s := &subscriptions[i]
		bytes += subscriptionBytes + int64(len(s.Text))
		for _, p := range s.Patterns {
			bytes += patternBytes + int64(len(p))
			if s.QoS > 0 || s.Group != "" {
				bytes += queueBytes + segmentBytes*int64(strings.Count(string(p), "/"))
			}
		}
		if s.Group != "" || s.QoS > 0 && !queued {
			bytes += consumerBytes
			queued = queued || s.Group == ""
		}
	}
	return bytes
}

// size works out what s is charged.
func (s *Session) size() int64 {
	return s.Key.size() + SizeOf(s.Subscriptions) + s.unreleased.size() + s.will.size() + s.retained.size()
}
