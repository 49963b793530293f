package bridge

import (
	"context"
	"crypto/tls"
	"net"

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
