package mqtt

import (
	"context"

	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// subscriptions are what a connection is sent. Except for count, the methods are called by the
// request that is running, one at a time. An error from one of them ends the connection.
type subscriptions struct{}

// encoderFor returns the encoder of a connection whose session has the given hash.
func encoderFor(*packet.Connect, uint64) push.Encoder { return nil }

// resume is the first request, once CONNACK is queued.
func (*subscriptions) resume(context.Context, *conn) error { return nil }

func (*subscriptions) subscribe(context.Context, *packet.Subscribe) error { return nil }

func (*subscriptions) unsubscribe(context.Context, *packet.Unsubscribe) error { return nil }

// answer takes a PUBACK, PUBREC or PUBCOMP, and keeps nothing of it. What it hands the journal goes
// through [session.Session.Submit], so that the session is closed only once that has its answer.
func (*subscriptions) answer(context.Context, *packet.Ack) error { return nil }

func (*subscriptions) noLocal() bool { return false }

// count returns how many there are. Any goroutine may call it, also before resume.
func (*subscriptions) count() int { return 0 }

// close follows the last request and its answer, and comes before [session.Session.Finish]. It may come without resume.
func (*subscriptions) close() {}
