package gateway

import (
	"fmt"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/topic"
)

// An attachment is a connection that a replica has given a session, and may since have taken it from.
type attachment struct {
	link  entry.MQTTLink
	owner entry.MQTTOwner
}

// entryOrMQTT is entryOrErasure with the entries of MQTT's sessions among them.
func (g generator) entryOrMQTT() entry.Entry {
	if g.replica.store.State().Level < member.Shared || g.IntN(2) == 0 {
		return g.entryOrErasure()
	}
	limits := entry.MQTTLimits{Sessions: 6 + g.IntN(4), PayerSessions: 3, Bytes: 8000 << g.IntN(4)}
	c := g.attachment()
	switch g.IntN(16) {
	case 0, 1:
		return entry.Presence{Node: 1 + g.Uint64N(3), First: true, Time: g.now, Until: g.now + 300}
	case 2, 3, 4, 5:
		return g.connect(limits)
	case 6, 7:
		end := entry.MQTTEnd{Owner: c.owner, Will: g.IntN(3) > 0, Expiry: []int64{entry.SameExpiry, entry.SameExpiry, 0, 90}[g.IntN(4)]}
		return entry.MQTTDisconnect{Time: g.now, Ends: []entry.MQTTEnd{end, {Owner: g.attachment().owner}}[:1+g.IntN(2)]}
	case 8, 9, 10:
		return entry.MQTTChange{
			Time: g.now, Link: c.link, Remove: []string{g.subscription().Text}, Add: []topic.Subscription{g.subscription(), g.subscription()}[:g.IntN(3)],
			MaxSubscriptions: 3, MaxPatterns: 4, Limits: limits,
		}
	case 11, 12:
		return entry.MQTTPublish{Link: c.link, ID: 60 * uint16(g.IntN(6)), MaxBytes: limits.Bytes, Publish: g.publish()}
	case 13:
		return entry.MQTTRelease{Link: c.link, ID: 60 * uint16(g.IntN(6))}
	case 14:
		return entry.MQTTSweep{Time: g.now}
	default:
		return []entry.Entry{entry.MQTTSweep{Time: g.now}, entry.Revoke{TokenID: fmt.Sprint("t", g.IntN(6)), Time: g.now, ExpiresAt: g.now + 5}}[g.IntN(2)]
	}
}

// attachment returns one of the latest.
func (g generator) attachment() attachment {
	all := g.replica.attachments
	if len(all) == 0 {
		return attachment{}
	}
	return all[len(all)-1-g.IntN(min(len(all), 4))]
}

func (g generator) connect(limits entry.MQTTLimits) entry.MQTTConnect {
	e := entry.MQTTConnect{
		Time: g.now, Owner: entry.MQTTOwner{Node: 1 + g.Uint64N(3), Number: g.Uint64()},
		Payer: fair.Payer{Kind: []fair.Kind{fair.User, fair.Address}[g.IntN(2)], Name: fmt.Sprint(g.IntN(2))}, ClientID: fmt.Sprint(g.IntN(4)),
		CleanStart: g.IntN(5) == 0, Expiry: 150 * g.Int64N(4), QueueBytes: 1000 << g.IntN(6), Window: 1 + g.IntN(4), Limits: limits,
		TokenID: []string{"", fmt.Sprint("t", g.IntN(6))}[g.IntN(2)], Issued: g.now - 20,
	}
	if g.IntN(3) > 0 {
		will := entry.Item{Message: message.Message{Subject: g.name(), Data: fmt.Append(nil, g.now), Retained: true}, Guaranteed: g.IntN(2) == 0}
		will.Message.ExpiresAt = g.Int64N(2) * (g.now + 50)
		e.Will, e.WillDelay = publishAt(g.now, will), 40*g.Int64N(3)
	}
	return e
}

func (g generator) subscription() topic.Subscription {
	text := []string{"s/#", "s/+", "s/1", "s/2", "$share/g/s/1", "$share/g/s/+"}[g.IntN(6)]
	s := topic.Subscription{Filter: must(topic.ParseFilter(text)), QoS: uint8(g.IntN(3)), RetainAsPublished: g.IntN(2) == 0, ID: g.Uint32N(3)}
	if s.Group == "" && g.IntN(4) == 0 { // as if its rights had narrowed it
		s.Patterns, s.NoLocal = subject.Set{"/s/1"}, true
	}
	return s
}
