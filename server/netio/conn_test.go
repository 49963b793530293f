package netio

import (
	"errors"
	"io"
	"net"
	"testing"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A silentOwner sends nothing, and reads until the socket fails.
type silentOwner struct {
	Owner
	conn Conn
}

func (*silentOwner) Flushed()  {}
func (*silentOwner) Released() {}

func (o *silentOwner) ReadLoop() {
	_, _ = io.Copy(io.Discard, o.conn.tcp)
	o.conn.EndReading()
}

func TestReaderThatParksBetweenACutAndItsCloseStillLeaves(t *testing.T) {
	listener, err := Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	accepted, acceptErr := listener.Accept()
	group, err := NewGroup(gateway.NewCounters(), nil)
	if err := errors.Join(acceptErr, err); err != nil {
		t.Fatal(err)
	}
	owner := new(silentOwner)
	c := &owner.conn
	if err := c.Adopt(accepted, owner); err != nil || !group.Add(c) {
		t.Fatalf("the connection was not added: %v", err)
	}
	if !c.CanPark() {
		t.Skip("readers do not park on this system")
	}

	c.roles.Add(flusherRole) // the test is both the reader and the flusher
	c.Cut()
	c.Park()
	c.endFlush()
	testkit.Eventually(t, "the connection is gone", func() bool { return len(group.Conns()) == 0 })
	group.Shutdown(t.Context())
}
