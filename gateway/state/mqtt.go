package state

import (
	"slices"

	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
)

// Sessions returns those of MQTT. They are the machine's own, and may be looked at only while it does not apply.
func (m *Machine) Sessions() *mqttsession.Table {
	return m.sessions
}

// MQTTQueues returns what those sessions are sent, on the same terms.
func (m *Machine) MQTTQueues() mqttsession.Queues {
	return m.sessions.Queues()
}

// forSessions implements [mqttsession.Machine] and [erasure.Wills].
type forSessions struct{ *group }

func (g forSessions) Publish(e entry.Publish) entry.Outcome {
	return g.publish(e)
}

func (g forSessions) Leased(node uint64) bool {
	return g.present.held(node) != nil
}

func (g forSessions) Revoked(tokenID, user string, issued, now int64) bool {
	byUser := g.Revocations.Find("", user)
	return g.Revocations.Find(tokenID, "").ExpiresAt > now || byUser.ExpiresAt > now && issued <= byUser.Time
}

func (g forSessions) Erased(items []entry.Item, since uint64) bool {
	return slices.ContainsFunc(items, func(it entry.Item) bool { return g.erasures.SelectsSince(it.Message.Subject, since) })
}

func (g forSessions) EraseWills(at *history.Address, budget *queue.Budget) (done bool) {
	return g.sessions.EraseWills(g, at, budget)
}

func (g forSessions) EraseRetained(at *history.Address, budget *queue.Budget) (done bool) {
	return g.sessions.EraseRetained(at, budget)
}
