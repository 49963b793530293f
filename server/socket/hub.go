// Package socket is the WebSocket transport.
//
// coder/websocket does the handshake, reads frames and answers control frames. Writing
// is ours: a message is encoded once, a connection's frames are gathered into one
// system call, and a few sweepers make those calls for all connections. An idle
// connection has no writer, no buffer and, on Linux, no reader either.
package socket

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/auth"
)

// A Hub owns the WebSocket connections of a node.
type Hub struct {
	config   config.Config
	gateway  *gateway.Gateway
	verifier *auth.Verifier
	log      *slog.Logger
	node     string
	door     *admit.Door

	sweepers []*sweeper
	parking  *parking // nil where readers cannot park
	quit     chan struct{}
	workers  sync.WaitGroup // the sweepers and the parking
	open     sync.WaitGroup // the connections; each outlives its own goroutines' work

	mu     sync.Mutex
	conns  map[uint64]*conn
	ending *Ending // set once, when the shutdown begins
}

// NewHub starts a hub. It must be ended with [Hub.Shutdown].
func NewHub(cfg config.Config, node string, gw *gateway.Gateway, verifier *auth.Verifier, door *admit.Door, log *slog.Logger) (*Hub, error) {
	h := &Hub{
		config: cfg, gateway: gw, verifier: verifier, log: log,
		node:  node,
		door:  door,
		quit:  make(chan struct{}),
		conns: make(map[uint64]*conn),
	}
	var err error
	if h.parking, err = newParking(); err != nil {
		return nil, fmt.Errorf("watch idle sockets: %w", err)
	}
	if h.parking != nil {
		h.workers.Go(func() { h.parking.run(h.resume) })
	}
	for range runtime.GOMAXPROCS(0) {
		s := newSweeper(gw.Counters)
		h.sweepers = append(h.sweepers, s)
		h.workers.Go(func() { s.run(h.quit) })
	}
	return h, nil
}

// An Ending is what clients are told when a hub shuts down.
type Ending struct {
	Status uint16
	Cause  error
}

// add registers c, unless the hub is stopping.
func (h *Hub) add(c *conn) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ending != nil {
		return false
	}
	h.conns[c.seat.ID] = c
	h.open.Add(1)
	return true
}

func (h *Hub) remove(c *conn) {
	h.door.Census.Leave(&c.seat)
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.conns, c.seat.ID)
	h.open.Done()
}

func (h *Hub) resume(id uint64) {
	h.mu.Lock()
	c := h.conns[id]
	h.mu.Unlock()
	if c != nil {
		c.resumeReading()
	}
}

// Shutdown answers the publishes that connections have made, closes them, and
// waits for them to end. Those that are left when ctx ends are cut.
func (h *Hub) Shutdown(ctx context.Context, ending Ending) {
	h.mu.Lock()
	h.ending = &ending
	conns := slices.Collect(maps.Values(h.conns))
	h.mu.Unlock()

	for _, c := range conns {
		c.stop()
	}
	spare := context.AfterFunc(ctx, func() {
		for _, c := range conns {
			c.cut()
		}
	})
	h.open.Wait()
	spare()

	close(h.quit)
	if h.parking != nil {
		h.parking.close()
	}
	h.workers.Wait()
}
