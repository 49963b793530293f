package gateway

import (
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/topic"
)

// Counts returns those of the named consumers as this node has them, without asking the journal.
// They are zero for one that does not exist.
func (cs *Consumers) Counts(names []string) []consume.Counts {
	counts := make([]consume.Counts, len(names))
	if len(names) == 0 {
		return counts
	}
	cs.inspector.look(func(consumers consumer.Engine) {
		for i, name := range names {
			id, _ := cs.directory.Find(name)
			c := consumers.Find(id)
			if c != nil {
				counts[i] = c.Counts()
			}
		}
	})
	return counts
}

// Queue returns the name of the consumer through which a subscription of s gets its messages, or nothing if it gets them live.
// It may run beside the other methods.
func (s *MQTTSession) Queue(sub topic.Subscription) string {
	return mqttsession.QueueOf(s.key, sub)
}
