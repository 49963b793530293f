package bridge

import (
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/push"
)

// Two rules keep a source and a sink on the same names from looping, or even echoing once:
// a source drops what this server sent, and a sink sends nothing back to where it came from.

// Echo marks d as sent to the place with the given [Record.Origin]. A record that another
// program derives from it may keep its headers, but is published somewhere else.
func Echo(d *push.Delivery, origin string) string {
	return d.MessageID() + echoSuffix(origin)
}

func echoSuffix(origin string) string {
	return "@" + strconv.FormatUint(originOf(config.Bridge{}, origin), 16)
}

func (in *intake) isEcho(r *Record) bool {
	if r.Echo == "" {
		return false
	}
	messageID, sentHere := strings.CutSuffix(r.Echo, echoSuffix(r.Origin))
	return sentHere && in.gateway.Sources.Issued(messageID)
}

// CameFrom reports whether the bridge read d from a record with the given [Record.Origin].
// A sink that is about to send it there has nothing to do.
func CameFrom(d *push.Delivery, b config.Bridge, origin string) bool {
	return d.Origin == originOf(b, origin)
}

// originOf is stored with messages, so it may not change.
func originOf(b config.Bridge, origin string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(b.Name + "\x00" + origin))
	return max(1, hash.Sum64())
}
