package gateway

import (
	"context"
	"sync"

	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
)

// unreleased is a connection's own record of the packet ids at QoS 2 that have had no PUBREL. A session that ends
// with its connection needs no other. One that lasts needs it too, since no check may refuse the repeat of what is published.
type unreleased struct {
	mu      sync.Mutex
	known   mqttsession.IDSet
	waiting map[uint16]int // how many publishes with the id have no outcome yet
}

func newUnreleased(ids []uint16) *unreleased {
	u := &unreleased{waiting: map[uint16]int{}}
	for _, id := range ids {
		u.known.Add(id)
	}
	return u
}

// begin counts a publish as waiting, and reports whether it repeats another.
func (u *unreleased) begin(id uint16) (repeat bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.waiting[id]++
	return u.waiting[id] > 1 || u.known.Has(id)
}

// finish undoes begin, and reports whether a message with the id has been published.
func (u *unreleased) finish(id uint16, published bool) (known bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.waiting[id]--
	if u.waiting[id] == 0 {
		delete(u.waiting, id)
	}
	if published {
		u.known.Add(id)
	}
	return u.known.Has(id)
}

func (u *unreleased) isWaiting(id uint16) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.waiting[id] > 0
}

// release returns the outcome of a PUBREL.
func (u *unreleased) release(id uint16) (outcome entry.Outcome) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.known.Remove(id) {
		outcome.Changed = 1
	}
	return outcome
}

var errFirstRefused = fault.Errorf(fault.Conflict, "this repeats a message that was refused; wait for the answer before you use its packet id again")

// Publish is [Publisher.PublishAsync] for QoS 1.
func (s *MQTTSession) Publish(ctx context.Context, caller *grant.Caller, drafts []message.Draft, alone bool, done func(entry.Outcome)) error {
	return s.mqtt.publisher.propose(ctx, caller, drafts, manner{alone: alone, wrap: s.recording(0)}, done)
}

// PublishOnce is [Publisher.PublishAsync] for QoS 2. It publishes and records the packet id in one step.
// A repeat before [MQTTSession.Release] succeeds, and publishes nothing.
func (s *MQTTSession) PublishOnce(ctx context.Context, caller *grant.Caller, drafts []message.Draft, id uint16, alone bool, done func(entry.Outcome)) (err error) {
	if s.unreleased == nil {
		s.unreleased = newUnreleased(nil)
	}
	ids := s.unreleased
	if ids.begin(id) {
		err = s.mqtt.journal.Append(ctx, charged(caller, entry.Barrier{}, false), func(outcome entry.Outcome) {
			if !ids.finish(id, false) && outcome.Err == nil {
				outcome.Err = errFirstRefused
			}
			done(outcome)
		})
	} else {
		err = s.mqtt.publisher.propose(ctx, caller, drafts, manner{alone: alone, wrap: s.recording(id)}, func(outcome entry.Outcome) {
			ids.finish(id, outcome.Err == nil)
			done(outcome)
		})
	}
	if err != nil {
		ids.finish(id, false)
	}
	return err
}

// recording returns what makes a publish store its id, if it has one and a later connection could repeat it. In a cluster
// any is tied to its connection, or a node that stalls could publish it after the client's newer ones on another.
func (s *MQTTSession) recording(id uint16) func(entry.Publish) entry.Entry {
	if s.Expiry == 0 {
		id = 0
	}
	if id == 0 && !s.mqtt.config.Load().Cluster.Enabled() {
		return nil
	}
	return func(e entry.Publish) entry.Entry {
		return entry.MQTTPublish{Link: s.link, ID: id, MaxBytes: int64(s.mqtt.config.Load().MQTT.SessionBytes), Publish: e}
	}
}

// Release forgets a packet id, at PUBREL. The outcome's Changed is 1 if the id was known.
// Unless Release fails, done is called once, perhaps before it returns, and must not block.
func (s *MQTTSession) Release(ctx context.Context, caller *grant.Caller, id uint16, done func(entry.Outcome)) error {
	ids := s.unreleased
	if ids == nil {
		done(entry.Outcome{})
		return nil
	}
	var e entry.Entry = entry.MQTTRelease{Link: s.link, ID: id}
	if s.Expiry == 0 {
		if !ids.isWaiting(id) {
			done(ids.release(id))
			return nil
		}
		e = entry.Barrier{} // behind the publish
	}
	return s.mqtt.journal.Append(ctx, charged(caller, e, false), func(outcome entry.Outcome) {
		if outcome.Err == nil {
			outcome = ids.release(id)
		}
		done(outcome)
	})
}
