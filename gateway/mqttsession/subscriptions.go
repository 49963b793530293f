package mqttsession

import (
	"slices"
	"strings"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/topic"
)

func (u *update) change(e *entry.MQTTChange) error {
	s, err := u.Find(e.Link)
	if err != nil {
		return err
	}
	before, after := s.Subscriptions, changed(s.Subscriptions, e)
	if slices.EqualFunc(before, after, same) { // as when a client that has resumed subscribes again
		return nil
	}
	if err := checkCounts(before, after, e); err != nil {
		return err
	}
	if err := checkOverlaps(after); err != nil {
		return err
	}
	if err := s.account.shapes.check(before, after); err != nil {
		return err
	}
	growth := SizeOf(after) - SizeOf(before)
	if err := u.makeRoom(need{payer: s.account.payer, session: s, bytes: growth}, e.Limits); err != nil {
		return err
	}

	s.Subscriptions = after
	s.account.shapes.add(before, -1)
	s.account.shapes.add(after, 1)
	u.accounts.resize(s, growth)
	u.put(s.address(history.MQTTSession), s, s.Expiry > 0)
	for i := range before {
		if find(after, before[i].Text) == nil {
			u.batch.RemoveUnsynced(s.subscriptionAddress(before[i].Text))
		}
	}
	for i := range after {
		old := find(before, after[i].Text)
		if old == nil || !same(*old, after[i]) {
			u.batch.PutUnsynced(s.subscriptionAddress(after[i].Text), storedSubscription{&after[i]})
		}
	}
	u.queues.subscribed(s, before)
	return nil
}

// changed returns the subscriptions as e leaves them, in a slice of their own.
func changed(before []topic.Subscription, e *entry.MQTTChange) []topic.Subscription {
	replaced := make(map[string]bool, len(e.Remove)+len(e.Add))
	after := make([]topic.Subscription, 0, len(before)+len(e.Add))
	for _, s := range slices.Backward(e.Add) {
		if !replaced[s.Text] {
			replaced[s.Text], after = true, append(after, s)
		}
	}
	added := len(after)
	for _, text := range e.Remove {
		replaced[text] = true
	}
	for i := range before {
		if !replaced[before[i].Text] {
			after = append(after, before[i])
		}
	}
	if added > 0 {
		slices.SortFunc(after, func(a, b topic.Subscription) int { return strings.Compare(a.Text, b.Text) })
	}
	if len(after) < cap(after) {
		return append([]topic.Subscription(nil), after...)
	}
	return after
}

func find(sorted []topic.Subscription, text string) *topic.Subscription {
	i, found := slices.BinarySearchFunc(sorted, text, func(s topic.Subscription, text string) int { return strings.Compare(s.Text, text) })
	if !found {
		return nil
	}
	return &sorted[i]
}

func same(a, b topic.Subscription) bool {
	return a.Text == b.Text && a.QoS == b.QoS && a.NoLocal == b.NoLocal && a.RetainAsPublished == b.RetainAsPublished && a.ID == b.ID &&
		slices.Equal(a.Patterns, b.Patterns)
}

// checkCounts lets a session that is over a limit, because that was lowered, stay as it is or shrink.
func checkCounts(before, after []topic.Subscription, e *entry.MQTTChange) error {
	if len(after) > max(len(before), e.MaxSubscriptions) {
		return fault.Errorf(fault.TooLarge, "that would give this session more than %d subscriptions (limits.subscriptions); unsubscribe from some first", e.MaxSubscriptions)
	}
	if countPatterns(after) > max(countPatterns(before), e.MaxPatterns) {
		return fault.Errorf(fault.TooLarge, "that would give this session more than %d patterns (limits.patterns); unsubscribe from some first", e.MaxPatterns)
	}
	return nil
}

func countPatterns(subscriptions []topic.Subscription) (n int) {
	for i := range subscriptions {
		n += len(subscriptions[i].Patterns)
	}
	return n
}
