package admit

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/tidegate/tidegate/internal/machine"
)

// Dialled has the sockets to webhooks and brokers. Like the limit that it keeps, it is the whole process's.
var Dialled = NewPool(machine.DialledFiles())

var errNoRoom = errors.New("every socket that this node has for webhooks and brokers is in use; raise its limit of open files")

// Dial returns a TCP socket that is in use. It waits for room for half the time that ctx has left, at most.
func (p *Pool) Dial(ctx context.Context, address string) (*Socket, error) {
	const longestWait = 10 * time.Second
	patience := longestWait
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/2)
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if p.reserve(waiting, 2) != nil { // a dial asks DNS, and then connects, for IPv4 and IPv6 at once
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: errNoRoom}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		p.room.Release(2)
		return nil, err
	}
	p.room.Release(1)
	return p.adopt(conn), nil
}
