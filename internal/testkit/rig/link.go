//go:build unix

package rig

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// CutOff closes the connections on the process's links, and any that are opened until Heal.
func (p *Process) CutOff() { p.setLinks(fault{cut: true}) }

// Freeze holds back all traffic on the process's links, and closes nothing. At Heal it arrives, however late.
func (p *Process) Freeze() { p.setLinks(fault{frozen: true}) }

// DeafenAfter lets NATS hear the node, but drops all that comes back on a connection once
// the node has sent the marker on it. Heal closes those connections.
func (n *Node) DeafenAfter(marker string) { n.setLinks(fault{deafAfter: []byte(marker)}) }

// HoldBack keeps the node's short writes that contain the marker until Heal, and lets its others overtake them.
func (n *Node) HoldBack(marker string) { n.setLinks(fault{holdBack: []byte(marker)}) }

// Throttle lets each connection on the process's links carry only so many bytes a second, each way.
func (p *Process) Throttle(rate int) { p.setLinks(fault{rate: rate}) }

// Heal ends the fault of the process's links.
func (p *Process) Heal() { p.setLinks(fault{}) }

func (p *Process) setLinks(f fault) {
	if len(p.links) == 0 {
		panic(p.Name + " has no links")
	}
	for _, l := range p.links {
		l.set(f)
	}
}

// A link is the network from one process to one port of another.
type link struct {
	listener net.Listener
	target   string
	copiers  sync.WaitGroup

	mu      sync.Mutex // guards the rest, and each wire's deaf and held
	changed sync.Cond
	fault   fault
	wires   map[*wire]bool
}

// A fault is what is wrong with a link; the zero fault is nothing.
type fault struct {
	cut, frozen bool
	deafAfter   []byte
	holdBack    []byte
	rate        int
}

// A wire is one connection through a link.
type wire struct {
	client, server net.Conn
	deaf           bool
	held           []byte
}

func (w *wire) close() {
	_ = w.client.Close()
	_ = w.server.Close()
}

func (r *Rig) addLink(target string) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &link{listener: listener, target: target, wires: map[*wire]bool{}}
	l.changed.L = &l.mu
	l.copiers.Go(l.accept)
	r.links = append(r.links, l)
	return l, nil
}

func (l *link) addr() string {
	return l.listener.Addr().String()
}

func (l *link) close() {
	_ = l.listener.Close()
	l.set(fault{cut: true})
	l.copiers.Wait()
}

func (l *link) set(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = f
	for w := range l.wires {
		if f.cut || w.deaf { // TCP cannot go on after a hole
			w.close()
		}
		if w.held != nil {
			_, _ = w.server.Write(w.held) // the copiers notice a failure
			w.held = nil
		}
	}
	l.changed.Broadcast()
}

func (l *link) accept() {
	for {
		client, err := l.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", l.target)
		if err != nil {
			_ = client.Close()
			continue
		}
		w := &wire{client: client, server: server}
		l.mu.Lock()
		l.wires[w] = true
		l.mu.Unlock()
		l.copiers.Go(func() { l.copy(w, server, client) })
		l.copiers.Go(func() { l.copy(w, client, server) })
	}
}

func (l *link) copy(w *wire, to, from net.Conn) {
	var readErr, writeErr error
	var due time.Time
	for buffer := make([]byte, 64<<10); readErr == nil && writeErr == nil; {
		var n int
		n, readErr = from.Read(buffer)
		if time.Since(due) > 250*time.Millisecond { // idle; anything less is made up for, so a busy machine keeps the rate
			due = time.Now()
		}
		due = due.Add(l.timeFor(n))
		time.Sleep(time.Until(due))
		if l.passes(w, from, buffer[:n]) {
			_, writeErr = to.Write(buffer[:n])
		}
	}
	w.close()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.wires, w)
}

func (l *link) timeFor(size int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fault.rate == 0 {
		return 0
	}
	return time.Duration(size) * time.Second / time.Duration(l.fault.rate)
}

// passes waits while the link is frozen, and reports whether data gets through.
func (l *link) passes(w *wire, from net.Conn, data []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.fault.frozen {
		l.changed.Wait()
	}
	switch {
	case l.fault.cut:
		w.close()
		return false
	case from == w.server:
		return !w.deaf
	case l.fault.deafAfter != nil && bytes.Contains(data, l.fault.deafAfter):
		w.deaf = true
	case l.fault.holdBack != nil && bytes.Contains(data, l.fault.holdBack):
		w.held = append(w.held, data...)
		return false
	}
	return true
}
