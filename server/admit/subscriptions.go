package admit

import (
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
)

var errSubscriptionsFull = fault.Errorf(fault.Overloaded,
	"subscriptions have used up this node's memory for them (limits.subscription_bytes), and you have your share; end some, use wildcards, or retry later")

// freeSubscriptionBytes come with each connection.
const freeSubscriptionBytes = 4 << 10

// SubscriptionBytes estimates the memory of a subscription.
func SubscriptionBytes(want *push.Subscribe) int32 {
	const perSubscription = 400
	return int32(perSubscription + want.Patterns.IndexSize() + want.Where.Size() + want.Have.Size())
}

// Subscriptions is the memory of one connection's subscriptions. The zero value has none.
type Subscriptions struct {
	bytes   int64
	holding *holding // nil until they need more than is free
}

// Subscribe makes room for one more of a client's subscriptions, or returns why there is none.
func (l *Limits) Subscribe(s *Subscriptions, client Dismisser, payer fair.Payer, bytes int32) error {
	more := min(int64(bytes), s.bytes+int64(bytes)-freeSubscriptionBytes)
	if more > 0 {
		if s.holding == nil {
			s.holding = &holding{Owner: client}
		}
		if err := l.subscriptions.take(s.holding, payer, more); err != nil {
			return err
		}
	}
	s.bytes += int64(bytes)
	return nil
}

// Unsubscribe undoes [Limits.Subscribe].
func (l *Limits) Unsubscribe(s *Subscriptions, bytes int32) {
	if counted := s.bytes - freeSubscriptionBytes; counted > 0 {
		l.subscriptions.give(s.holding, min(int64(bytes), counted))
	}
	s.bytes -= int64(bytes)
}

// SubscriptionShortages counts the times that limits.subscription_bytes has refused or dismissed a client.
func (l *Limits) SubscriptionShortages() uint64 {
	return l.subscriptions.shortages.Load()
}
