package entry

import (
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/topic"
)

// An MQTTLink names one connection of an MQTT session. An entry that has one is refused unless that connection
// is still the session's own, which fences off the late entries of an older one.
type MQTTLink struct {
	Session    uint64 // the session's id
	Connection uint64 // the number that apply gave its CONNECT
}

// An MQTTOwner names a connection by its place under its node's lease, which the node knows before it proposes the CONNECT.
type MQTTOwner struct{ Node, Number uint64 }

// MQTTLimits bound the table of sessions.
type MQTTLimits struct {
	Sessions, PayerSessions int
	Bytes                   int64
}

// MQTTConnect attaches a connection to its session, which it takes from any other. Its outcome has [Outcome.Attached].
type MQTTConnect struct {
	Time       int64
	Owner      MQTTOwner
	Payer      fair.Payer // a user's sessions are its own, and all addresses share theirs
	ClientID   string
	CleanStart bool
	Expiry     int64 // milliseconds
	QueueBytes int64
	Window     int
	ByPriority bool // some rule gives subjects a priority
	Limits     MQTTLimits

	// What a revocation goes by.
	TokenID string
	Issued  int64

	Will      Publish // without items if there is none; its expiries move with the time when it is published
	WillDelay int64   // milliseconds
}

// MQTTAttached is what an [MQTTConnect] has come to.
type MQTTAttached struct {
	Link          MQTTLink
	Present       bool
	Subscriptions []topic.Subscription // not to be changed
	Unreleased    []uint16             // see [MQTTPublish]
	Retained      *MQTTRetained        // the flights and walks that are left, in order; nil if there are none
}

// MQTTDisconnect detaches connections of one node. It passes over those that have no session.
// Its outcome's Changed is how many, from the first on, it has had time for.
type MQTTDisconnect struct {
	Time int64
	Ends []MQTTEnd
}

// An MQTTEnd is how a connection has ended.
type MQTTEnd struct {
	Owner  MQTTOwner
	Will   bool  // its will is due
	Expiry int64 // replaces the session's, unless it is [SameExpiry]
}

// SameExpiry leaves the expiry of a session as its CONNECT gave it.
const SameExpiry = -1

// MQTTChange removes some of a session's subscriptions, by their text, and then adds others.
// Its outcome's Changed is the Held of the next.
type MQTTChange struct {
	Time   int64
	Link   MQTTLink
	Remove []string
	Add    []topic.Subscription // each replaces any with its text

	MaxSubscriptions, MaxPatterns int // of the session
	Limits                        MQTTLimits

	Held int64 // the bytes of the subscriptions that the session has, all of which apply goes through; it never travels
}

// MQTTPublish publishes for one connection. It notes a packet id other than zero as unreleased. If that is so already, nothing is published.
type MQTTPublish struct {
	Link     MQTTLink
	ID       uint16
	MaxBytes int64 // as in [MQTTLimits]
	Publish  Publish
}

// MQTTRelease forgets an unreleased packet id. Its outcome's Changed is 1 if there was one.
type MQTTRelease struct {
	Link MQTTLink
	ID   uint16
}

// MQTTSweep publishes some of the wills that are due, and ends some of the sessions that have expired, overflowed or been revoked.
type MQTTSweep struct {
	Time int64
}

// Size implements [Entry].
func (e MQTTConnect) Size() int64 {
	return 2*smallSize + int64(len(e.Payer.Name)+len(e.ClientID)+len(e.TokenID)) + e.Will.Size()
}

// Size implements [Entry].
func (e MQTTDisconnect) Size() int64 { return smallSize + 32*int64(len(e.Ends)) }

// Size implements [Entry]. It weighs what the change costs, so that the journal gives others their turns in between.
func (e MQTTChange) Size() int64 {
	const maxWeight = 1 << 20 // from which it is a group by itself
	size := smallSize + min(e.Held/4, maxWeight)
	for _, text := range e.Remove {
		size += 16 + int64(len(text))
	}
	for i := range e.Add {
		size += smallSize + int64(len(e.Add[i].Text)+len(e.Add[i].Group))
		for _, p := range e.Add[i].Patterns {
			size += 16 + int64(len(p))
		}
	}
	return size
}

// Size implements [Entry].
func (e MQTTPublish) Size() int64 { return smallSize/2 + e.Publish.Size() }

// Size implements [Entry].
func (MQTTRelease) Size() int64 { return smallSize }

// Size implements [Entry].
func (MQTTSweep) Size() int64 { return smallSize }
