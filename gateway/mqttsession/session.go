// Package mqttsession is the table of MQTT sessions: their connections, subscriptions and wills, and the ids of the
// QoS 2 messages that their clients have yet to release.
//
// Like the rest of apply, it has no clock and takes no lock.
package mqttsession

import (
	"github.com/tidegate/tidegate/internal/topic"
)

// A Key names a session. All anonymous callers are the user "".
type Key struct{ User, ClientID string }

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
}
