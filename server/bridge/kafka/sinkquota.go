package kafka

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A producerQuota knows how long the brokers have told a producer to wait. The client does the waiting.
type producerQuota struct {
	mu    sync.Mutex
	until time.Time
}

// OnBrokerThrottle makes it a [kgo.HookBrokerThrottle].
func (q *producerQuota) OnBrokerThrottle(_ kgo.BrokerMetadata, wait time.Duration, _ bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	until := time.Now().Add(wait)
	if until.After(q.until) {
		q.until = until
	}
}

// holds reports whether the wait lasts beyond the given time.
func (q *producerQuota) holds(at time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return at.Before(q.until)
}
