// Package mqtt is the bridge to an MQTT 5 broker.
package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/server/bridge"
)

// Broker reads topic filters, and publishes to topics.
var Broker = bridge.Broker{Read: read, Open: open}

const (
	connectTimeout = 5 * time.Second // for each server
	keepAlive      = 10              // seconds
	firstRefusal   = 0x80            // reason codes from here on are errors
)

func clientID(b config.Bridge) string {
	return cmp.Or(b.ClientID, "tidegate-"+b.Name)
}

// A greeter sends hello on a new connection, and takes the broker's answer.
type greeter func(ctx context.Context, conn net.Conn, hello *paho.Connect) error

// connect tries the servers in order until greet succeeds with one. The connection is then greet's to close.
func connect(ctx context.Context, b config.Bridge, greet greeter) error {
	return bridge.TryServers(b, b.Servers, func(server string, credentials bridge.Credentials) error {
		hello := &paho.Connect{
			KeepAlive: keepAlive, Properties: &paho.ConnectProperties{RequestProblemInfo: true},
			Username: b.User, UsernameFlag: b.User != "",
			Password: []byte(credentials.Password), PasswordFlag: credentials.Password != "",
		}
		return cause(connectTo(ctx, server, credentials.TLS, hello, greet))
	})
}

func connectTo(ctx context.Context, server string, secure *tls.Config, hello *paho.Connect, greet greeter) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := bridge.Dial(ctx, server, secure)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = greet(ctx, conn, hello)
	if !stop() && err != nil {
		return errors.New("no answer in time")
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}

// cause leaves out the local port, which would make each retry's error a new one to log.
func cause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		return op.Err
	}
	return err
}

var reasons = map[byte]string{
	0x81: "malformed packet",
	0x82: "protocol error",
	0x84: "MQTT 5 is not supported",
	0x85: "the client id is not valid",
	0x86: "bad user name or password",
	0x87: "not authorized",
	0x88: "server unavailable",
	0x89: "server busy",
	0x8A: "banned",
	0x8B: "server shutting down",
	0x8D: "keep alive timeout",
	0x8E: "another client has the same client_id",
	0x8F: "the topic filter is not valid",
	0x90: "the topic is not valid",
	0x95: "packet too large",
	0x97: "quota exceeded",
	0x99: "the payload format is not valid",
	0x9E: "shared subscriptions are not supported",
	0xA2: "wildcards are not supported",
}

// reason puts a reason code in words. The broker's own text is left out, since it might quote a secret.
func reason(code byte) string {
	return fmt.Sprintf("%s (0x%02X)", cmp.Or(reasons[code], "no known reason"), code)
}

func refusedConnection(code byte) error {
	if code < firstRefusal { // the answer of an older protocol
		code = packets.ConnackUnsupportedProtocolVersion
	}
	return fmt.Errorf("the broker refused the connection: %s", reason(code))
}
