// Package netio does the system calls of long-lived connections, whatever their protocol.
//
// A connection's frames are gathered into one write, and a few writers make those writes for
// all connections. An idle connection has no buffer and, on Linux, no goroutine either.
package netio

import (
	"context"
	"fmt"
	"maps"
	"net"
	"runtime"
	"slices"
	"sync"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/server/admit"
)

// Listen returns a listener whose sockets suit long-lived, and perhaps stuck, connections.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1, Control: limitUnsent} // heartbeats find dead peers, so TCP need not
	config.SetMultipathTCP(false)                                   // its sockets may not inherit the limit
	return config.Listen(ctx, "tcp", address)
}

// A Group is the connections that share a set of writers, one for each core.
type Group struct {
	outbound *admit.Outbound
	writers  []*writer
	readers  readers
	parking  *parking // nil where readers cannot park
	quit     chan struct{}
	workers  sync.WaitGroup // the writers and the parking
	open     sync.WaitGroup // the connections; each outlives its own goroutines' work

	mu       sync.Mutex
	conns    map[uint64]*Conn
	lastID   uint64
	stopping bool
}

// NewGroup starts a group. It must be ended with [Group.Shutdown].
func NewGroup(counters *gateway.Counters, outbound *admit.Outbound) (*Group, error) {
	parking, err := newParking()
	if err != nil {
		return nil, fmt.Errorf("watch idle sockets: %w", err)
	}
	g := &Group{outbound: outbound, parking: parking, quit: make(chan struct{}), conns: make(map[uint64]*Conn)}
	if parking != nil {
		g.workers.Go(func() { parking.run(g.resume) })
	}
	cores := runtime.GOMAXPROCS(0)
	for range cores {
		w := newWriter(counters, cores)
		g.writers = append(g.writers, w)
		g.workers.Go(func() { w.run(g.quit) })
	}
	return g, nil
}

// Add takes in a connection that has adopted a socket, unless the group is stopping.
// The caller is then its reader.
func (g *Group) Add(c *Conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopping {
		return false
	}
	g.lastID++
	c.group, c.id, c.writer = g, g.lastID, g.writers[g.lastID%uint64(len(g.writers))]
	c.roles.Store(readerRole)
	g.conns[c.id] = c
	g.open.Add(1)
	return true
}

func (g *Group) remove(c *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.conns, c.id)
	g.open.Done()
}

func (g *Group) resume(id uint64) {
	g.mu.Lock()
	c := g.conns[id]
	g.mu.Unlock()
	if c != nil {
		c.Resume()
	}
}

// Conns returns the connections that are open.
func (g *Group) Conns() []*Conn {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.conns))
}

// Shutdown waits for the connections to end, and aborts those that are left when ctx ends.
func (g *Group) Shutdown(ctx context.Context) {
	g.mu.Lock()
	g.stopping = true
	g.mu.Unlock()

	spare := context.AfterFunc(ctx, func() {
		for _, c := range g.Conns() {
			c.owner.Abort()
		}
	})
	g.open.Wait()
	spare()

	close(g.quit)
	if g.parking != nil {
		g.parking.close()
	}
	g.workers.Wait()
}
