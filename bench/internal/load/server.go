package load

import (
	"context"
	"crypto/tls"
	"net"
)

// A Server is where a load goes, and how.
type Server struct {
	Addr    string
	Dialect Dialect
	TLS     *tls.Config   // nil for none
	Token   func() string // for each publish; nil for none
	Deflate bool          // whether WebSockets offer permessage-deflate

	// Login returns the token with which a subscriber of Tidegate connects, if it has no cursor. It may be nil.
	Login func(subscriber int) string

	// PublishAddr takes the publishes of a server that has no HTTP, in the NATS protocol.
	PublishAddr string
}

// At returns a Tidegate that asks for neither TLS nor a token.
func At(addr string) Server {
	return Server{Addr: addr, Dialect: Tidegate{}}
}

// dial returns the connection, and the TCP connection beneath it.
func (s Server) dial(ctx context.Context, dialer *net.Dialer) (net.Conn, *net.TCPConn, error) {
	dialer.KeepAlive = -1
	conn, err := dialer.DialContext(ctx, "tcp", s.Addr)
	if err != nil {
		return nil, nil, err
	}
	tcp := conn.(*net.TCPConn)
	if s.TLS != nil {
		conn = tls.Client(&fedConn{Conn: tcp}, s.TLS)
	}
	return conn, tcp, nil
}

// A Dialect is what a server speaks to its subscribers.
type Dialect interface {
	// socketPath is empty for a protocol on bare TCP.
	socketPath() string
	// subscribe returns the frames that open a session and subscribe, after a cursor if there is one.
	subscribe(id int, subject, cursor string) []byte
	unsubscribe(id int, subject string) []byte
	// read tells the listener what a frame holds. It may keep an unfinished end in pending.
	read(payload []byte, pending *[]byte, to listener) error
}

// A listener is a subscriber, as a dialect sees it.
type listener interface {
	// deliver takes a text that ends with the data of a message.
	deliver(text []byte) error
	hear(event) error
	reply(op opcode, payload []byte)
	dataBytes() int
}

// An event is what a frame means to a subscriber or a worker.
type event int

const (
	ignored event = iota
	delivered
	subscribed
	synced
	unsubscribed
	settled  // an ack with a ref is durable
	answered // the subscribe was, or else the unsubscribe
)
