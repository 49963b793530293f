package bridge

import (
	"hash/fnv"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/protocol"
)

// Two rules keep a source and a sink on the same names from looping, or even echoing once:
// a source drops what this server sent, and a sink sends nothing back to where it came from.

// EchoHeader is the header in which a sink sends [protocol.Delivery.MessageID].
const EchoHeader = "tidegate-message-id"

// CameFrom reports whether the bridge read d from a record with the given [Record.Origin].
// A sink that is about to send it there has nothing to do.
func CameFrom(d *protocol.Delivery, b config.Bridge, origin string) bool {
	return d.Origin == originOf(b, origin)
}

// originOf is stored with messages, so it may not change.
func originOf(b config.Bridge, origin string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(b.Name + "\x00" + origin))
	return max(1, hash.Sum64())
}
