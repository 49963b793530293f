package bridge

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// A Broker is what one kind of broker offers. The text of its errors is logged and stored,
// so it must hold no secret.
type Broker struct {
	// Read connects, and stores what b.Read names until ctx ends or it cannot go on. It
	// returns soon after that, and is then called again, perhaps on another node.
	// It is not called while the server is known to have no room.
	Read func(ctx context.Context, b config.Bridge, in Intake) error

	// Open makes a sink, as an [Open] does.
	Open func(b config.Bridge, to consume.Target) (Sink, error)
}

// An Intake takes the records of one call of [Broker.Read].
type Intake interface {
	Rationer

	// Marks returns how far each partition had been stored when the call began.
	Marks() map[string]Mark

	// Upgraded reports whether no node of release 1 can take the source over any more.
	Upgraded() bool

	// MessageBytes returns the size of the largest message that can be published.
	MessageBytes() int

	// Store returns once the records, in order, are durable, or noted as skipped. It waits
	// for room, is the back-pressure, and may not be called concurrently. After an error, Read must return.
	Store(ctx context.Context, records []Record) error

	// Report says that the broker is connected, and how many records wait there, if that is known.
	Report(lag int64)

	// ReportPartly is Report for a broker that goes on while a part of its source cannot
	// be read. The state is [Connected] or [Failing].
	ReportPartly(state State, lag int64, hindrance string)
}

// A Rationer stands in for [Intake.Store] where the broker counts or times its deliveries, so that
// records may neither wait here nor go back often. No two of these calls may run together.
type Rationer interface {
	// Offer stores records from the first, for as far as there is room. If that is not all
	// of them, the source is recovering, and should hand the rest back.
	Offer(ctx context.Context, records []Record) (stored int, err error)

	// Recovering reports whether any node has been refused since the last call of Recovered.
	// The source should then take one record at a time, with AwaitRoom before and Keep after each.
	Recovering() bool

	// AwaitRoom returns once the server has some of what it lacked.
	AwaitRoom(ctx context.Context) error

	// Keep stores a record, even if another publisher has taken the room since AwaitRoom.
	Keep(ctx context.Context, r Record) error

	// Recovered says that all that was handed back is stored.
	Recovered(ctx context.Context) error
}

// UnknownLag is the lag of a broker that does not tell.
const UnknownLag = -1

// Expiry returns the [Record.Expires] of a message that had so long to live when the broker sent it.
// It gets at least a second, since to a broker no time at all means "only if it can be delivered at once".
func Expiry(sent time.Time, life time.Duration) int64 {
	return clock.Now().Add(max(life, time.Second) - time.Since(sent)).UnixMilli()
}

// A Mark is how far a partition has been read.
type Mark = entry.Mark

// A Record is one message of a broker. With a Problem, or with no Path, it publishes
// nothing, but still moves its mark.
type Record struct {
	Origin  string // where in the broker it was published; see [CameFrom]
	Path    string // its subject without the prefix; see [Path]
	Payload []byte
	Omitted int // how many more bytes the payload had, with a Problem
	Deleted bool
	Headers message.Headers // see [MessageHeaders]
	Expires int64           // in milliseconds since 1970, or zero; see [Expiry]
	QoS     message.QoS     // empty for the subject's default
	Key     string          // an idempotency key
	Echo    string          // its [EchoHeader]
	Problem string          // something was lost here, and this says what

	// For a broker that can be read again from any place.
	Partition string
	Mark      Mark // just past this record
}
