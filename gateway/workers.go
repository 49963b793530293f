package gateway

import (
	"cmp"
	"context"
	"time"

	"github.com/tidegate/tidegate/gateway/dispatch"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
)

// Consume adds a client's worker to a consumer. It waits for the journal. The worker is then [push.Ready].
func (cs *Consumers) Consume(ctx context.Context, caller *grant.Caller, id int64, want wire.Consume, waker push.Waker) (*dispatch.Worker, error) {
	if err := cmp.Or(caller.MayConsume(want.Consumer), consume.CheckName(want.Consumer)); err != nil {
		return nil, err
	}
	consumerID, current, err := cs.findOrCreate(ctx, caller, want.Consumer)
	if err != nil {
		return nil, err
	}
	return cs.dispatcher.Join(ctx, consumerID, current, dispatch.WorkerOptions{Payer: caller.Payer(), Channel: id, MaxInFlight: want.MaxInFlight, Waker: waker})
}

// ConsumeFor adds a worker that delivers to the sink of a consumer, for as long as it has that sink.
func (cs *Consumers) ConsumeFor(ctx context.Context, sink consume.Sink, want wire.Consume, waker push.Waker) (*dispatch.Worker, error) {
	id, current, err := cs.find(ctx, want.Consumer)
	if err != nil {
		return nil, err
	}
	return cs.dispatcher.Join(ctx, id, current, dispatch.WorkerOptions{Sink: sink, MaxInFlight: want.MaxInFlight, Waker: waker})
}

// Settle passes a worker's verdict to the journal, with the drafts to publish if it is
// the first ack. Unless it fails at once, done is called with the outcome; it must not block.
// Alone says that the caller has no publish under way, which the verdict must not pass.
func (cs *Consumers) Settle(ctx context.Context, caller *grant.Caller, a consume.Answer, drafts []message.Draft, alone bool, done func(entry.Outcome)) (err error) {
	if err := cs.checkWorker(ctx, caller, a.Receipt.Consumer); err != nil {
		return err
	}
	e := entry.Settle{Answer: a}
	if a.Reply != nil && cs.hub.State().Level < member.Shared { // there are no reports yet, and the ack must not fail for that
		e.Reply = nil
	}
	if len(drafts) > 0 {
		if e.Publish, err = cs.publisher.check(ctx, caller, drafts); err != nil {
			return err
		}
	}
	e.Time = clock.Millis() // the check may have waited
	return cs.journal.Append(ctx, charged(caller, e, alone && len(drafts) == 0), done)
}

// TakesAcks reports whether [Consumers.Ack] may be used, which it may not while a cluster has a node of the first level.
func (cs *Consumers) TakesAcks() bool {
	return cs.hub.State().Level >= member.Shared
}

// Ack is [Consumers.Settle] for [entry.Acks].
func (cs *Consumers) Ack(ctx context.Context, caller *grant.Caller, receipts []consume.Receipt, alone bool, done func(entry.Outcome)) error {
	if err := cs.checkWorker(ctx, caller, receipts[0].Consumer); err != nil {
		return err
	}
	return cs.journal.Append(ctx, charged(caller, entry.Acks{Time: clock.Millis(), Receipts: receipts}, alone), done)
}

// checkWorker returns an error unless the caller may answer for the consumer that a receipt names.
func (cs *Consumers) checkWorker(ctx context.Context, caller *grant.Caller, id uint64) error {
	if caller.Anonymous() {
		return caller.MayConsume("")
	}
	s := cs.directory.Settings(id)
	if s == nil {
		if err := cs.journal.Sync(ctx); err != nil {
			return err
		}
		s = cs.directory.Settings(id)
	}
	// One answer for both, so that made-up receipts reveal nothing.
	if s == nil || s.ForMQTT() || caller.MayConsume(s.Name) != nil {
		return fault.Errorf(fault.Forbidden, "the receipt is not from a consumer that exists and that this token's permissions.consume lists")
	}
	return nil
}

// CountWorkers returns how many clients' workers each of the named consumers has on this node. Those of MQTT have connections.
func (cs *Consumers) CountWorkers(names []string) []int {
	counts, ofMQTT := make([]int, len(names)), map[int]uint64{}
	for i, name := range names {
		id, _ := cs.directory.Find(name)
		counts[i] = cs.dispatcher.CountWorkers(id)
		if consume.IsMQTTName(name) {
			ofMQTT[i] = id
		}
	}
	if len(ofMQTT) > 0 {
		cs.inspector.lend(func(machine *state.Machine) {
			for i, id := range ofMQTT {
				counts[i] = cs.outgoing.CountConnections(machine, id)
			}
		})
	}
	return counts
}

// yieldToFleet has compactions wait for about as long as it takes to get an urgent message out, if that goes to many.
func (p *parts) yieldToFleet(urgentClaims int) {
	const many, each = 1000, 80 * time.Microsecond
	if urgentClaims >= many {
		p.store.YieldCompactions(time.Duration(urgentClaims) * each)
	}
}
