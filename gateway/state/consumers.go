package state

import (
	"fmt"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/gateway/release1"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
)

// loadConsumers returns the engine for a store's feature level.
func loadConsumers(store *history.Store) (consumer.Engine, error) {
	if store.State().Level < member.Shared {
		return release1.Load(store)
	}
	if err := release1.Convert(store); err != nil {
		return nil, err
	}
	return consumer.Load(store)
}

// replaceUnusedEngine leaves the first level's engine at once, if there is nothing to convert.
func (g *group) replaceUnusedEngine() {
	if g.batch.State().Consumers == 0 {
		g.consumers = consumer.NewTable()
		g.consumers.Begin(g.batch)
	}
}

// convertConsumers follows the commit. If the group has left the first level, it converts the consumers
// before any other is applied. That is too much for one batch, and every node does it at the same place.
func (g *group) convertConsumers() (err error) {
	if _, old := g.consumers.(*release1.Engine); !old || g.commit.State.Level < member.Shared {
		return nil
	}
	converted, err := loadConsumers(g.store)
	if err != nil {
		return fmt.Errorf("convert consumers: %w", err)
	}
	g.consumers, g.commit.State = converted, g.store.State()
	for id, c := range converted.All() {
		g.commit.Consumers.Show(id, c)
	}
	return nil
}

// remove deletes a consumer. That of MQTT takes its sessions with it.
func (g *group) remove(e entry.Remove) entry.Outcome {
	if consume.IsMQTTName(e.Name) && g.batch.State().Level >= member.Shared {
		return g.MQTTQueues().Apply(g.batch, e)
	}
	return g.consumers.Apply(e, false)
}

// settle carries out a verdict and, if that is the first ack of its message, the publish that comes with it.
func (g *group) settle(e entry.Settle) entry.Outcome {
	if len(e.Publish.Items) == 0 {
		return g.consumers.Settle(e, nil)
	}
	var keys map[entry.Digest]*keyUse
	allowed := false
	outcome := g.consumers.Settle(e, func() (err error) {
		keys, err = g.judgePublish(e.Publish)
		allowed = err == nil
		return err
	})
	if allowed {
		outcome.Results = g.publishJudged(e.Publish, keys)
	}
	return outcome
}

// MendConsumers is a [history.Repair.Mend]. It mends the MQTT sessions too.
func MendConsumers(store *history.Store) error {
	if store.State().Level >= member.Shared {
		if err := consumer.Mend(store); err != nil {
			return fmt.Errorf("mend the consumers: %w", err)
		}
		if err := mqttsession.Mend(store); err != nil {
			return fmt.Errorf("mend the MQTT sessions: %w", err)
		}
		if err := mqttsession.MendQueues(store); err != nil {
			return fmt.Errorf("mend the queues of MQTT: %w", err)
		}
	}
	return release1.Mend(store)
}
