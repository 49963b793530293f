package admit

import (
	"math"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/wire"
)

var errClosedByAdmin = fault.Errorf(fault.Unavailable, "an admin has closed this connection; reconnect if you need it")

// RegistryOf returns the name of the registry that has given a connection its name.
func RegistryOf(connection string) string {
	registry, _, _ := strings.Cut(connection, "-")
	return registry
}

// Precedes reports whether the name of r sorts before that of a connection's registry.
func (r *Registry) Precedes(connection string) bool {
	return r.name < RegistryOf(connection)
}

func (r *Registry) idOf(name string) uint64 {
	number, ours := strings.CutPrefix(name, r.name+"-")
	if id, err := strconv.ParseUint(number, 10, 63); ours && err == nil {
		return id
	}
	return 0
}

// Dismiss closes the connection with the given name, and reports whether there is one. Its client may come back.
func (r *Registry) Dismiss(name string) bool {
	r.mu.Lock()
	reg, ok := r.byID.Get(r.idOf(name))
	r.mu.Unlock()
	if ok {
		reg.client.Dismiss(wire.CloseRestarting, errClosedByAdmin)
	}
	return ok
}

// DismissUser is [Registry.Dismiss] for all of a user's connections, and returns how many those are.
func (r *Registry) DismissUser(user string) int {
	copies, total := r.newest(user, math.MaxInt)
	for i := range copies {
		copies[i].client.Dismiss(wire.CloseRestarting, errClosedByAdmin)
	}
	return total
}

// List returns a page of connections, oldest first.
func (r *Registry) List(q wire.ConnectionQuery) (page wire.ConnectionPage) {
	r.each(r.idOf(q.After), func(reg *Registration) bool {
		if q.User != "" && q.User != reg.caller.User {
			return true
		}
		if len(page.Connections) == q.Limit {
			page.NextPage = new(page.Connections[q.Limit-1].Connection)
			return false
		}
		page.Connections = append(page.Connections, r.describe(reg))
		return true
	})
	return page
}

// Found is a connection as it was at one moment.
type Found struct {
	Connection wire.Connection
	Caller     *grant.Caller
	Client     Client
}

// OfUser returns a user's n newest connections, and how many there are. Those of other users cost it nothing.
func (r *Registry) OfUser(user string, n int) (found []Found, total int) {
	copies, total := r.newest(user, n)
	for i := range copies {
		found = append(found, Found{r.describe(&copies[i]), copies[i].caller, copies[i].client})
	}
	return found, total
}

func (r *Registry) newest(user string, n int) (copies []Registration, total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	payer := fair.Payer{Kind: fair.User, Name: user}
	for reg := range r.places.admitted.Newest(payer) {
		if len(copies) == n {
			break
		}
		copies = append(copies, *reg)
	}
	return copies, int(r.places.admitted.Held(payer))
}

func (r *Registry) describe(reg *Registration) wire.Connection {
	c := wire.Connection{Connection: r.Name(reg), User: reg.caller.User, TokenID: reg.caller.TokenID, Address: reg.Address, Since: reg.Since}
	reg.client.Describe(&c)
	return c
}
