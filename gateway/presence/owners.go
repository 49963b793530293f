package presence

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/message"
)

// An Owner is a connection that has published an ephemeral value, or has an MQTT session.
type Owner struct {
	message.Owner
	lost func(cause error)
}

// owners are those under the present lease.
type owners struct {
	open  map[*Owner]struct{}
	ended []uint64 // until the journal has deleted their values
	last  uint64   // the newest one's number
}

func newOwners() owners {
	return owners{open: map[*Owner]struct{}{}}
}

// AddOwner gives a connection its place under the lease, and waits for the journal if the node has none yet.
// [Reporter.EndOwner] or [Reporter.DropOwner] must follow. If the lease ends first, lost is called; it must end the connection, and not block.
func (r *Reporter) AddOwner(ctx context.Context, since int64, maxValues int, lost func(cause error)) (*Owner, error) {
	o := &Owner{Owner: message.Owner{Since: since, MaxValues: maxValues}, lost: lost}
	for !r.admit(o) {
		if _, err := r.report(ctx, true); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (r *Reporter) admit(o *Owner) (ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lease.granted {
		r.owners.last++
		o.Node, o.Connection = r.lease.node, r.owners.last
		r.owners.open[o] = struct{}{}
	}
	return r.lease.granted
}

// EndOwner has the values of o deleted. All its publishes must have their outcomes, or one could come after the deletion.
func (r *Reporter) EndOwner(o *Owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, open := r.owners.open[o]
	if open {
		delete(r.owners.open, o)
		r.owners.ended = append(r.owners.ended, o.Connection)
	}
}

// DropOwner forgets one that is known to hold nothing any more.
func (r *Reporter) DropOwner(o *Owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.owners.open, o)
}

func (o *owners) any() bool {
	return len(o.open)+len(o.ended) > 0
}

func (o *owners) peekEnded() []uint64 {
	return slices.Clone(o.ended[:min(len(o.ended), state.MaxPresenceChanges)])
}

func (o *owners) dropEnded(n int) {
	o.ended = o.ended[n:]
}
