package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/server/admit"
)

// Dial connects to a broker within the node's limit of sockets, with TLS unless secure is nil.
func Dial(ctx context.Context, address string, secure *tls.Config) (net.Conn, error) {
	socket, err := admit.Dialled.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	if secure == nil {
		return socket, nil
	}
	secure = secure.Clone()
	secure.ServerName, _, _ = net.SplitHostPort(address) // the dial has parsed it
	conn := tls.Client(socket, secure)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return conn, nil
}

// TryServers calls connect for the bridge's servers, in the given order, until one call succeeds.
// Its error keeps to the order of the configuration, so that a retry's is not a new one to log.
func TryServers(b config.Bridge, order []string, connect func(server string, _ Credentials) error) error {
	credentials, err := LoadCredentials(b)
	if err != nil {
		return err
	}
	failures := slices.Clone(b.Servers)
	for _, server := range order {
		err := connect(server, credentials)
		if err == nil {
			return nil
		}
		failures[slices.Index(failures, server)] = fmt.Sprintf("connect to %s: %v", server, err)
	}
	return errors.New(strings.Join(failures, "; "))
}

// A Connection is a sink's to its broker.
type Connection interface {
	Broken() bool
	Close()
}

// A Redialer holds the one connection that all sends of a sink share.
type Redialer[C Connection] struct {
	connect func(context.Context) (C, error)

	turn      chan struct{} // a lock that a context can give up on; guards the rest
	current   C
	connected bool
	failure   error // of the last try to connect
	failedAt  time.Time
}

// NewRedialer returns one that has not yet connected.
func NewRedialer[C Connection](connect func(context.Context) (C, error)) *Redialer[C] {
	return &Redialer[C]{connect: connect, turn: make(chan struct{}, 1)}
}

// Get returns a connection that is not known to be broken. Those who wait for another's
// try to connect share its failure, or get their context's error if that ends first.
func (r *Redialer[C]) Get(ctx context.Context) (none C, _ error) {
	asked := time.Now()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if r.connected && !r.current.Broken() {
		return r.current, nil
	}
	r.Close()
	if r.failedAt.After(asked) {
		return none, r.failure
	}
	fresh, err := r.connect(ctx)
	if err != nil {
		r.failure, r.failedAt = err, time.Now()
		return none, err
	}
	r.current, r.connected = fresh, true
	return fresh, nil
}

// Close closes the connection, if there is one. No Get may be running.
func (r *Redialer[C]) Close() {
	if r.connected {
		r.current.Close()
		r.connected = false
	}
}
