package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/server/bridge"
)

const (
	dialTimeout  = 3 * time.Second
	loginTimeout = 10 * time.Second // RabbitMQ takes three seconds to refuse a password
	closeTimeout = time.Second
	heartbeat    = 10 * time.Second
)

// A connection is one to a broker. No call of the library can be interrupted, other than by [connection.cut].
type connection struct {
	*amqp091.Connection
	socket  net.Conn               // beneath TLS, whose Close could wait for the broker
	blocked atomic.Pointer[string] // the broker's reason, or nil
	watcher sync.WaitGroup
}

// connect tries the servers in a random order, so that a silent one cannot use up the time of every try.
func connect(ctx context.Context, b config.Bridge) (c *connection, err error) {
	order := slices.Clone(b.Servers)
	rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	err = bridge.TryServers(b, order, func(server string, credentials bridge.Credentials) (err error) {
		c, err = connectTo(ctx, server, b, credentials)
		return err
	})
	return c, err
}

func connectTo(ctx context.Context, address string, b config.Bridge, credentials bridge.Credentials) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	dialing, dialled := context.WithTimeout(ctx, dialTimeout)
	defer dialled()
	socket, err := bridge.Dial(dialing, address, nil)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket}
	stop := context.AfterFunc(ctx, c.cut)

	if credentials.TLS != nil {
		settings := credentials.TLS.Clone()
		settings.ServerName, _, _ = net.SplitHostPort(address) // the configuration was checked
		secure := tls.Client(socket, settings)
		socket, err = secure, secure.HandshakeContext(ctx)
	}
	if err == nil {
		c.Connection, err = amqp091.Open(socket, amqp091.Config{
			SASL: []amqp091.Authentication{login(b, credentials.Password)}, Vhost: cmp.Or(b.VHost, "/"),
			Heartbeat: heartbeat, Locale: "en_US",
			Properties: amqp091.Table{"product": "Tidegate", "connection_name": "tidegate " + b.Name},
		})
	}
	if !stop() {
		err = fmt.Errorf("log in: %w", ctx.Err())
	}
	if err != nil {
		c.cut()
		return nil, err
	}

	blockings := c.NotifyBlocked(make(chan amqp091.Blocking, 1))
	c.watcher.Go(func() {
		for blocking := range blockings {
			if blocking.Active {
				c.blocked.Store(&blocking.Reason)
			} else {
				c.blocked.Store(nil)
			}
		}
	})
	return c, nil
}

func login(b config.Bridge, password string) amqp091.Authentication {
	switch {
	case b.User != "":
		return &amqp091.PlainAuth{Username: b.User, Password: password}
	case b.CertFile != "":
		return &amqp091.ExternalAuth{}
	default:
		return &amqp091.PlainAuth{Username: "guest", Password: cmp.Or(password, "guest")}
	}
}

// blockage returns an error while the broker takes no messages, as when it is short of memory or disk.
func (c *connection) blockage() error {
	reason := c.blocked.Load()
	if reason != nil {
		return fmt.Errorf("the broker blocks publishers: %s", *reason)
	}
	return nil
}

// cut makes every call on the connection fail, those under way included.
func (c *connection) cut() {
	_ = c.socket.Close() // fails only if it is closed
}

// close takes leave if the broker listens, so that the last acknowledgements are not lost with the socket.
func (c *connection) close() {
	defer time.AfterFunc(closeTimeout, c.cut).Stop()
	_ = c.Close() // it is closed either way
	c.cut()
	c.watcher.Wait()
}

// A channel is one of a connection's, and knows why it was closed.
type channel struct {
	*amqp091.Channel
	closes chan *amqp091.Error
}

func (c *connection) openChannel() (channel, error) {
	ch, err := c.Channel()
	if err != nil {
		return channel{}, fmt.Errorf("open a channel: %w", err)
	}
	return channel{ch, ch.NotifyClose(make(chan *amqp091.Error, 1))}, nil
}

// explain returns why the channel was closed, if it was, and otherwise err. Only its first call can tell.
func (ch channel) explain(err error) error {
	if ch.IsClosed() {
		if cause := <-ch.closes; cause != nil {
			return cause
		}
	}
	return err
}
