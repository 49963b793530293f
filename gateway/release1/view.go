package release1

import (
	"math"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// Definition implements [consumer.View].
func (c *Consumer) Definition() *consume.Settings {
	return &c.Settings
}

// Counts implements [consumer.View].
func (c *Consumer) Counts() consume.Counts {
	return consume.Counts{
		Pending: c.Unread + uint64(len(c.open)-c.inFlight), InFlight: uint64(c.inFlight),
		DeadLetters: c.DeadLetters, Acked: c.Acked, Dropped: c.Dropped, Bytes: c.Bytes,
	}
}

// Refusals implements [consumer.View]. At this level a full consumer drops.
func (c *Consumer) Refusals() uint64 {
	return 0
}

// Serves implements [consumer.View].
func (c *Consumer) Serves(uint64) bool {
	return c.Offers()
}

// Urgent implements [consumer.View].
func (c *Consumer) Urgent() bool {
	return false
}

// Queues implements [consumer.View]. It has none: each publish changes the consumer itself.
func (c *Consumer) Queues(ids []uint64) []uint64 {
	return ids
}

// Status implements [consumer.View].
func (c *Consumer) Status(_ history.Records, now int64) (status consume.Consumer, stale bool) {
	due := c.Due()
	return consume.Consumer{Settings: c.Settings, Counts: c.Counts()}, due != 0 && due <= now
}

// Pending implements [consumer.View].
func (c *Consumer) Pending(history.Records, consumer.Page, int) ([]consumer.Pending, consumer.Page, error) {
	return nil, consumer.Page{}, fault.Errorf(fault.Conflict,
		"pending messages can be listed once every node of the cluster has been upgraded; `tidegate cluster status` shows which are left")
}

// Letters implements [consumer.View].
func (c *Consumer) Letters(store *history.Store, after uint64, visit func(*consumer.Letter, *message.Message) bool) error {
	return store.Release1().DeadLetters(c.ID, after, math.MaxInt64, func(stored *record.Reader, m *message.Message) bool {
		return visit(new(letterOf(new(ReadEnding(stored, m.Seq)), m)), m)
	})
}
