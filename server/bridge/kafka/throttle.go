package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A throttle knows until when brokers have told a client to wait, for exceeding a quota.
// The client holds its next request back for that long, which is no silence of the broker's.
type throttle struct {
	mu    sync.Mutex
	until time.Time
}

// OnBrokerThrottle implements [kgo.HookBrokerThrottle].
func (t *throttle) OnBrokerThrottle(_ kgo.BrokerMetadata, wait time.Duration, afterAnswer bool) {
	if !afterAnswer { // an old broker holds its answer back instead, so the wait has just ended
		wait = 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	until := time.Now().Add(wait)
	if until.After(t.until) {
		t.until = until
	}
}

// holds reports whether the wait lasts beyond the given time.
func (t *throttle) holds(at time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return at.Before(t.until)
}

// within bounds a request by a limit that starts when the throttle ends.
func (t *throttle) within(ctx context.Context, limit time.Duration, request func(context.Context) error) error {
	t.mu.Lock()
	wait := max(0, time.Until(t.until))
	t.mu.Unlock()
	return within(ctx, limit+wait.Round(time.Second), request)
}
