package state

import (
	"slices"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// MQTT's retained messages are snapshots under subjects of their own, which change in the same step as their originals.
// A message says whether it sets one, so apply need not know whether MQTT is on.

// retain follows the adding of a deletion, or of a message that is to be retained. If before is set,
// m is an expiry, which spares what is not that old.
func (g *group) retain(m *message.Message, before int64) {
	var kept message.Message
	switch {
	case !m.Deleted:
		kept, g.retains = m.RetainedCopy(), true
		g.clearCondemned(kept.Subject)
	case g.retains || g.Latest.AnyRetained():
		kept = message.Message{Subject: m.Subject.Retained(), Time: m.Time, Retained: true, Deleted: true}
		current, ok := g.values.stamp(kept.Subject)
		if !ok || before != 0 && current.Time >= before {
			return
		}
	default:
		return
	}
	g.batch.SetSnapshot(new(kept))
	g.commit.Messages = append(g.commit.Messages, Message{Message: kept})
}

// withRetained returns the patterns of an erasure together with those of their retained messages, if there are any at all.
func (g *group) withRetained(patterns subject.Set) subject.Set {
	if len(erasableValues{g}.After(subject.AllRetained, "", 1)) == 0 {
		return patterns
	}
	return subject.NewSet(slices.Concat(patterns, patterns.Retained())...)
}
