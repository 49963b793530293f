package admit

import (
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
)

const (
	tokenPatience = 2000 // milliseconds for which a connection without a token is safe from others of its address
	trialPlaces   = 32   // past the limit, for connections whose token may yet earn them a place
)

var errPlaceTaken = fault.Errorf(fault.Overloaded,
	"this node is full (limits.connections, or limits.unauthenticated_connections), and you had more than your share of it; retry later, or on another node")

// places shares out a node's connections. One payer may have them all, until another needs one. The registry's lock guards it.
type places struct {
	settings *config.Live
	admitted fair.Ledger[*Registration]
	waiting  fair.Ledger[*Registration] // for a token
}

func (p *places) ledger(caller *grant.Caller) *fair.Ledger[*Registration] {
	if caller.Locked() {
		return &p.waiting
	}
	return &p.admitted
}

// find returns an error unless there is a place for a caller. If that is another's, it returns the connection which must go.
// Inside says that the caller's connection is open already.
func (p *places) find(caller *grant.Caller, inside bool) (loser *Registration, _ error) {
	limits := &p.settings.Load().Limits
	payer, taken := caller.Payer(), p.admitted.Total()
	if !inside {
		taken += p.waiting.Total()
	}
	crowded := caller.Locked() && p.waiting.Total() >= int64(limits.UnauthenticatedConnections)
	switch {
	case !caller.Anonymous() && p.admitted.Held(payer) >= int64(limits.UserConnections):
		return nil, fault.Errorf(fault.RateLimited,
			"this user has the limit of %d connections to this node (limits.user_connections); close one, or share one among subscriptions", limits.UserConnections)
	case taken < int64(limits.Connections) && !crowded:
		return nil, nil
	}

	silent, greedy := p.silentLoser(payer), p.greedyLoser(payer)
	switch {
	case silent != nil && !inside:
		return silent, nil
	case crowded:
		return nil, fault.Errorf(fault.Overloaded,
			"%d connections have yet to send a token (limits.unauthenticated_connections); retry later, or send yours in the Authorization header", p.waiting.Total())
	case greedy != nil && !caller.Locked():
		return greedy, nil
	case greedy != nil && p.waiting.Total() < trialPlaces: // but nobody loses a connection to one without a token
		return nil, nil
	}
	return nil, fault.Errorf(fault.Overloaded,
		"this node has its limit of %d connections (limits.connections, or its limit of open files); retry later, or on another node", limits.Connections)
}

// silentLoser returns the connection that has waited longest for a token, of the address that has most such.
func (p *places) silentLoser(payer fair.Payer) *Registration {
	h, held := p.waiting.Heaviest()
	if h == nil || held <= p.waiting.Held(payer)+1 && clock.Millis()-h.Owner.Since < tokenPatience {
		return nil
	}
	return h.Owner
}

// greedyLoser returns the oldest connection of the payer who has most. That must be a hundredth
// of all, or the users of a node that is simply full would push each other out in turn.
func (p *places) greedyLoser(payer fair.Payer) *Registration {
	h, held := p.admitted.Heaviest()
	if held <= max(p.admitted.Held(payer)+1, int64(p.settings.Load().Limits.Connections/100)) {
		return nil
	}
	return h.Owner
}
