package state

import (
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
)

// A message past its expires_at stays where it is, and whoever is about to send it
// looks at the clock. If it was a snapshot, its subject has none from then on.

// refuseExpired returns why e must fail, if it must. A repeat still gets its first answer.
// An MQTT publisher gave only a lifetime, which is no mistake however long the message has had to wait.
func refuseExpired(e entry.Publish, keys map[entry.Digest]*keyUse) error {
	for i := range e.Items {
		it := &e.Items[i]
		if message.Expired(it.Message.ExpiresAt, e.Time) && !it.Message.MQTT.Native() && (it.Key == nil || !keys[it.Key.ID].live) {
			return fault.AtIndex(i, fault.Errorf(fault.Expired,
				`"expires_at" is %d and the server's time is %d; give a later time, in milliseconds since 1970`, it.Message.ExpiresAt, e.Time))
		}
	}
	return nil
}

// forgetSnapshots applies e. No subscription hears of it, since to readers these are gone already.
func (g *group) forgetSnapshots(e entry.ForgetSnapshots) {
	for _, name := range e.Subjects {
		current, ok := g.values.stamp(name)
		if ok && message.Expired(current.ExpiresAt, e.ExpiredBy) {
			m := &message.Message{Subject: name, Time: current.ExpiresAt, Retained: true, Deleted: true}
			g.batch.SetSnapshot(m)
			g.owners.disown(name)
			g.commit.Messages = append(g.commit.Messages, Message{Message: *m, Quiet: true})
		}
	}
}
