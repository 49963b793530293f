package mqttsession

import (
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/topic"
)

// queues keeps the consumers of the sessions and of their share groups. The table calls it after it has changed a session.
type queues struct{}

// load follows the loading of the sessions, which are in the order of their ids.
func (q *queues) load(_ *history.Store, _ consumer.Engine, _ []*Session) error { return nil }

// begin precedes the other calls for each entry of the table. The consumers are a [consumer.Table] by then.
func (q *queues) begin(_ *history.Batch, _ consumer.Engine, _ int64) {}

// subscribed follows a change of a session's subscriptions, and gets those from before.
func (q *queues) subscribed(_ *Session, _ []topic.Subscription) {}

// attached follows a CONNECT. At a takeover, detached comes first.
func (q *queues) attached(*Session) {}

// detached follows the end of the connection with the given number.
func (q *queues) detached(_ *Session, _ uint64) {}

// ended follows the end of a session, which is detached and still has its subscriptions.
func (q *queues) ended(*Session) {}

// lost returns up to limit ids of sessions that must end, because their queue has overflowed or an admin has deleted it.
// A session stays among them until it has ended. All nodes must get the same, also one that has just started.
func (q *queues) lost(_ int) []uint64 { return nil }

// isLost reports whether a session is among those.
func (q *queues) isLost(*Session) bool { return false }
