package mqtt

import (
	"strings"
	"sync"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// What a client of MQTT 5 is told in its CONNACK.
const (
	receiveMaximum = 1024
	aliasMaximum   = 64
)

// publishes is what a connection of MQTT 5 remembers of its client's.
type publishes struct {
	aliases []string // from alias 1 on; requests only

	mu         sync.Mutex
	unreleased map[uint16]struct{} // at QoS 2; nil while there are none
}

// resolve gives p the topic of its alias, or the alias the topic of p.
func (s *publishes) resolve(p *packet.Publish) error {
	const longestTopic = 3 * subject.MaxBytes // an escape in a topic may stand for one byte of its subject
	alias := int(p.Properties.TopicAlias)
	switch {
	case alias == 0:
	case alias > aliasMaximum:
		return brokenf(packet.TopicAliasInvalid, "PUBLISH: its topic alias is %d; the Topic Alias Maximum is %d", alias, aliasMaximum)
	case p.Topic != "":
		s.aliases = append(s.aliases, make([]string, max(alias-len(s.aliases), 0))...)
		s.aliases[alias-1] = p.Topic
		if len(p.Topic) > longestTopic {
			s.aliases[alias-1] = overlongTopic
		}
	case alias > len(s.aliases) || s.aliases[alias-1] == "":
		return brokenf(packet.ProtocolError, "PUBLISH: topic alias %d has not been given a topic on this connection", alias)
	default:
		p.Topic = s.aliases[alias-1]
	}
	return nil
}

// overlongTopic is refused as any other that is too long, so an alias need not keep one of those.
var overlongTopic = strings.Repeat("x", subject.MaxBytes)

// begin holds a publish to the Receive Maximum. Only those at QoS 2 go on counting, and a burst at QoS 1 is held back
// instead: MQTT.js ignores the maximum, and gets away with that where an ack does not wait for a disk.
func (s *publishes) begin(h head) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, repeat := s.unreleased[h.id]
	if len(s.unreleased) == receiveMaximum && !repeat {
		return brokenf(packet.ReceiveMaximumExceeded, "more than %d publishes are unanswered, which is the Receive Maximum; wait for their acks", receiveMaximum)
	}
	if h.qos == 2 {
		if s.unreleased == nil {
			s.unreleased = map[uint16]struct{}{}
		}
		s.unreleased[h.id] = struct{}{}
	}
	return nil
}

// end undoes begin. It comes before the packet that lets the client send another.
func (s *publishes) end(id uint16) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unreleased, id)
	if len(s.unreleased) == 0 {
		s.unreleased = nil
	}
}
