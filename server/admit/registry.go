// Package admit decides what a node takes on: how many connections, how fast, and how many
// bytes at once. It shares those among payers, and refuses quickly, with the setting that would allow more.
package admit

import (
	"net/netip"
	"strconv"
	"sync"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/wire"
)

// Users is who else must know of a node's users.
type Users interface {
	// Revoked returns an error if the caller's token has been revoked.
	Revoked(*grant.Caller) error
	// Present is told each change in the number of a user's connections. It must not block.
	Present(user string, connections int)
}

// A Dismisser is a connection, or a request that is being answered.
type Dismisser interface {
	// Dismiss ends it shortly, and must not block.
	Dismiss(status uint16, cause error)
}

// A Client is a connection of any listener.
type Client interface {
	Dismisser
	// Describe fills in what only its session knows.
	Describe(*wire.Connection)
}

// A Registry knows every connection of a node.
type Registry struct {
	users Users
	meter *fair.Meter
	name  string // starts the name of each connection

	mu     sync.Mutex
	byID   btree.Map[uint64, *Registration]
	lastID uint64
	places places
}

// A Registration is a connection's entry in the registry.
type Registration struct {
	ID      uint64
	Address netip.Addr
	Since   int64

	client Client

	// Guarded by the registry.
	caller *grant.Caller
	place  fair.Holding[*Registration]
}

// newRegistry returns an empty registry, whose connections' names start with the given one.
func newRegistry(settings *config.Live, users Users, meter *fair.Meter, name string) *Registry {
	return &Registry{places: places{settings: settings}, users: users, meter: meter, name: name}
}

// Add registers a connection, unless a limit is reached or its token is revoked. [Registry.Remove] must follow.
func (r *Registry) Add(reg *Registration, client Client, caller *grant.Caller) error {
	reg.client, reg.Since, reg.place.Owner = client, clock.Millis(), reg
	return r.SetCaller(reg, caller)
}

// SetCaller changes the caller of a connection, unless the new one may not have it.
func (r *Registry) SetCaller(reg *Registration, caller *grant.Caller) error {
	loser, err := r.seat(reg, caller)
	if loser != nil {
		loser.client.Dismiss(wire.CloseOverloaded, errPlaceTaken)
	}
	return err
}

// seat looks for a revocation under the lock, so that each one is seen here or by [Registry.DismissRevoked].
func (r *Registry) seat(reg *Registration, caller *grant.Caller) (loser *Registration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.users.Revoked(caller); err != nil {
		return nil, err
	}
	inside := reg.ID != 0
	if inside && caller.User == reg.caller.User {
		reg.caller = caller
		return nil, nil
	}
	if inside {
		r.unseat(reg)
	}
	if loser, err = r.places.find(caller, inside); err != nil {
		return nil, refuse(r.meter, caller.Payer(), err)
	}
	if loser != nil {
		r.unseat(loser)
	}
	if !inside {
		r.lastID++
		reg.ID = r.lastID
		r.byID.Set(reg.ID, reg)
	}
	reg.caller = caller
	r.places.ledger(caller).Add(&reg.place, caller.Payer(), 1)
	r.tellPresence(caller)
	return loser, nil
}

func (r *Registry) unseat(reg *Registration) {
	r.places.ledger(reg.caller).Remove(&reg.place)
	r.tellPresence(reg.caller)
}

func (r *Registry) tellPresence(caller *grant.Caller) {
	if !caller.Anonymous() {
		r.users.Present(caller.User, int(r.places.admitted.Held(caller.Payer())))
	}
}

// Remove forgets a connection.
func (r *Registry) Remove(reg *Registration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byID.Delete(reg.ID)
	r.unseat(reg)
}

// byPayer counts the connections, a page at a time.
func (r *Registry) byPayer() map[fair.Payer]int64 {
	counts := map[fair.Payer]int64{}
	r.each(0, func(reg *Registration) bool {
		counts[reg.caller.Payer()]++
		return true
	})
	return counts
}

// Connections returns how many are open.
func (r *Registry) Connections() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID.Len()
}

// Name returns the name by which a client and an admin know a connection.
func (r *Registry) Name(reg *Registration) string {
	return r.name + "-" + strconv.FormatUint(reg.ID, 10)
}

// each visits copies of the registrations past an id, outside the lock, until visit returns false.
func (r *Registry) each(after uint64, visit func(*Registration) bool) {
	const page = 1024
	for copies := make([]Registration, 0, page); ; copies = copies[:0] {
		r.mu.Lock()
		r.byID.Ascend(after+1, func(id uint64, reg *Registration) bool {
			after, copies = id, append(copies, *reg)
			return len(copies) < page
		})
		r.mu.Unlock()
		for i := range copies {
			if !visit(&copies[i]) {
				return
			}
		}
		if len(copies) < page {
			return
		}
	}
}

// Each visits every connection, outside the lock.
func (r *Registry) Each(visit func(Client)) {
	r.each(0, func(reg *Registration) bool {
		visit(reg.client)
		return true
	})
}

// DismissRevoked closes the connections whose tokens have been revoked, or whose anonymous grant has been narrowed.
func (r *Registry) DismissRevoked() {
	r.each(0, func(reg *Registration) bool {
		switch err := r.users.Revoked(reg.caller); {
		case err == nil:
		case reg.caller.Anonymous():
			reg.client.Dismiss(wire.CloseRestarting, err)
		default:
			reg.client.Dismiss(wire.CloseTokenExpired, err)
		}
		return true
	})
}
