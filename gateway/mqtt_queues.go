package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/internal/entry"
)

// A queueSweep proposes the end of the MQTT sessions that hold too much, each by itself or all together.
type queueSweep struct {
	*parts
	rested time.Time // when the sessions may next be weighed, which holds up apply
}

// queuesAtOnce is how many consumers one of its entries names.
const queuesAtOnce = 256

func (s *queueSweep) tasks() []task.Task {
	return []task.Task{
		{Name: "end the MQTT sessions that have overflowed", Interval: tidyInterval, Step: s.endOverflowed},
		{Name: "bound the queues of all MQTT sessions", Interval: time.Second, Step: s.endHeaviest},
	}
}

func (s *queueSweep) endOverflowed(ctx context.Context, now int64) (more bool, err error) {
	var ids []uint64
	s.inspector.lend(func(m *state.Machine) { ids = m.MQTTQueues().Overflowed(queuesAtOnce) })
	if len(ids) == 0 {
		return false, nil
	}
	_, err = journal.Commit(ctx, s.journal, entry.MQTTOverflow{Time: now, Consumers: ids})
	return err == nil, err
}

// endHeaviest has two measures, each of which can only count too much. The store knows what it keeps beyond history,
// but for all consumers. The sessions' weights include what history has anyway, and take a look at each session.
func (s *queueSweep) endHeaviest(ctx context.Context, now int64) (more bool, _ error) {
	const restFactor = 20
	limit := float64(s.config.Load().MQTT.TotalQueueBytes)
	var kept float64
	var weights []mqttsession.Weight
	s.inspector.lend(func(m *state.Machine) {
		summary := m.Consumers().Summary()
		kept = float64(s.hub.State().KeptBytes + summary.RecordBytes - summary.Reports.Bytes)
		began := time.Now()
		if kept > limit && !began.Before(s.rested) {
			var unneeded int64
			weights, unneeded = m.MQTTQueues().Weights()
			kept, s.rested = kept-float64(unneeded), began.Add(restFactor*time.Since(began))
		}
	})
	var total float64
	for _, w := range weights {
		total += w.Bytes
	}
	ids := mqttsession.Heaviest(weights, max(limit, total-(kept-limit)))
	if len(ids) > 0 {
		s.log.Warn("the queues of MQTT sessions have used up their room, so the heaviest end; raise mqtt.total_queue_bytes", "queues", len(ids))
	}
	for ids := range slices.Chunk(ids, queuesAtOnce) {
		if _, err := journal.Commit(ctx, s.journal, entry.MQTTOverflow{Time: now, Consumers: ids, Evict: true}); err != nil {
			return false, err
		}
	}
	return false, nil
}
