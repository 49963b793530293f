//go:build linux

package main

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A proxy passes one client's connections on to a server, and counts the bytes in both directions.
type proxy struct {
	listener net.Listener
	server   string
	bytes    atomic.Int64
	running  sync.WaitGroup
	cut      func() // ends the connection that was admitted last
}

// newProxy returns one that listens on loopback. The caller must close it.
func newProxy(server string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	return &proxy{listener: listener, server: server, cut: func() {}}, err
}

// admit waits for the next connection and passes it on. Until then, a client that connects is kept waiting.
func (p *proxy) admit(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = p.listener.Close() })()
	client, err := p.listener.Accept()
	if err != nil {
		return err
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.server)
	if err != nil {
		_ = client.Close()
		return err
	}
	cut := func() {
		_ = client.Close() // Fails only if already closed.
		_ = server.Close()
	}
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		p.running.Go(func() {
			_, _ = io.Copy(ends[0], io.TeeReader(ends[1], p)) // Its error is the end of the connection.
			cut()
		})
	}
	p.cut = cut
	return nil
}

// Write counts bytes before they are passed on.
func (p *proxy) Write(b []byte) (int, error) {
	p.bytes.Add(int64(len(b)))
	return len(b), nil
}

func (p *proxy) close() {
	_ = p.listener.Close()
	p.cut()
	p.running.Wait()
}
