// Package admit decides what a node takes on: how many connections, how fast, and how
// many bytes at once. It refuses quickly, with the setting that would allow more.
package admit

import (
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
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

// A Client is a connection of either transport.
type Client interface {
	Dismisser
	// Describe fills in what only the transport knows.
	Describe(*protocol.Connection)
}

// A Census knows every connection of a node.
type Census struct {
	limits config.Limits
	users  Users
	name   string // starts the name of each connection

	mu      sync.Mutex
	seats   btree.Map[uint64, *Seat]
	lastID  uint64
	byUser  map[string]int
	waiting int // for a token
}

// A Seat is a connection's place in the census.
type Seat struct {
	ID      uint64
	Address netip.Addr

	client Client
	since  int64
	caller *grant.Caller // guarded by the census
}

// newCensus returns an empty census, whose connections' names start with the given one.
func newCensus(limits config.Limits, users Users, name string) *Census {
	return &Census{limits: limits, users: users, name: name, byUser: map[string]int{}}
}

// Enter gives a connection its seat, unless a limit is reached or its token is revoked. [Census.Leave] must follow.
func (c *Census) Enter(s *Seat, client Client, caller *grant.Caller) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seats.Len() >= c.limits.Connections {
		return protocol.Errorf(protocol.Overloaded,
			"this node has its limit of %d connections (limits.connections, or its limit of open files); retry later, or on another node", c.limits.Connections)
	}
	if err := c.check(caller); err != nil {
		return err
	}
	c.lastID++
	s.ID, s.client, s.since, s.caller = c.lastID, client, clock.Millis(), caller
	c.seats.Set(s.ID, s)
	c.count(caller, 1)
	return nil
}

// Become changes the caller of a connection, unless the new one may not have it.
func (c *Census) Become(s *Seat, caller *grant.Caller) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if caller.User == s.caller.User {
		if err := c.users.Revoked(caller); err != nil {
			return err
		}
	} else {
		if err := c.check(caller); err != nil {
			return err
		}
		c.count(s.caller, -1)
		c.count(caller, 1)
	}
	s.caller = caller
	return nil
}

// Leave gives up a seat.
func (c *Census) Leave(s *Seat) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seats.Delete(s.ID)
	c.count(s.caller, -1)
}

// check looks for a revocation under the lock, so that each one is seen here or by [Census.DismissRevoked].
func (c *Census) check(caller *grant.Caller) error {
	switch {
	case caller.Locked() && c.waiting >= c.limits.UnauthenticatedConnections:
		return protocol.Errorf(protocol.Overloaded,
			"%d connections have yet to send a token (limits.unauthenticated_connections); retry later, or send yours in the Authorization header", c.waiting)
	case c.byUser[caller.User] >= c.limits.UserConnections:
		return protocol.Errorf(protocol.RateLimited,
			"this user has the limit of %d connections to this node (limits.user_connections); close one, or share one among subscriptions", c.limits.UserConnections)
	}
	return c.users.Revoked(caller)
}

func (c *Census) count(caller *grant.Caller, change int) {
	if caller.Locked() {
		c.waiting += change
	}
	if user := caller.User; user != "" {
		c.byUser[user] += change
		if c.users.Present(user, c.byUser[user]); c.byUser[user] == 0 {
			delete(c.byUser, user)
		}
	}
}

// Connections returns how many are open.
func (c *Census) Connections() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seats.Len()
}

// Name returns the name by which a client and an admin know a connection.
func (c *Census) Name(s *Seat) string {
	return c.name + "-" + strconv.FormatUint(s.ID, 10)
}

func (c *Census) idOf(name string) uint64 {
	number, ours := strings.CutPrefix(name, c.name+"-")
	if id, err := strconv.ParseUint(number, 10, 63); ours && err == nil {
		return id
	}
	return 0
}

// each visits copies of the seats past an id, outside the lock, until visit returns false.
func (c *Census) each(after uint64, visit func(*Seat) bool) {
	const page = 1024
	for seats := make([]Seat, 0, page); ; seats = seats[:0] {
		c.mu.Lock()
		c.seats.Ascend(after+1, func(id uint64, s *Seat) bool {
			after, seats = id, append(seats, *s)
			return len(seats) < page
		})
		c.mu.Unlock()
		for i := range seats {
			if !visit(&seats[i]) {
				return
			}
		}
		if len(seats) < page {
			return
		}
	}
}

// DismissRevoked closes the connections whose tokens have been revoked.
func (c *Census) DismissRevoked() {
	c.each(0, func(s *Seat) bool {
		if err := c.users.Revoked(s.caller); err != nil {
			s.client.Dismiss(protocol.CloseTokenExpired, err)
		}
		return true
	})
}

// Dismiss closes the connection with the given name. Its client may come back.
func (c *Census) Dismiss(name string) error {
	c.mu.Lock()
	s, ok := c.seats.Get(c.idOf(name))
	c.mu.Unlock()
	if !ok {
		return protocol.Errorf(protocol.NotFound, "this node has no connection %.60q; ask the node that listed it", name)
	}
	s.client.Dismiss(protocol.CloseRestarting, protocol.Errorf(protocol.Unavailable, "an admin has closed this connection; reconnect if you need it"))
	return nil
}

// List returns a page of connections, oldest first.
func (c *Census) List(q protocol.ConnectionQuery) (page protocol.ConnectionPage) {
	c.each(c.idOf(q.After), func(s *Seat) bool {
		if q.User != "" && q.User != s.caller.User {
			return true
		}
		if len(page.Connections) == q.Limit {
			page.NextPage = new(page.Connections[q.Limit-1].Connection)
			return false
		}
		found := protocol.Connection{Connection: c.Name(s), User: s.caller.User, TokenID: s.caller.TokenID, Address: s.Address, Since: s.since}
		s.client.Describe(&found)
		page.Connections = append(page.Connections, found)
		return true
	})
	return page
}
