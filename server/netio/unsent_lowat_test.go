//go:build linux || darwin

package netio

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAcceptedSocketsInheritTheLimitOnUnsentBytes(t *testing.T) {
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
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()

	var limit int
	raw, _ := accepted.(*net.TCPConn).SyscallConn()
	_ = raw.Control(func(fd uintptr) { limit, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT) })
	if limit != 16<<10 {
		t.Errorf("the limit is %d, error %v", limit, err)
	}
}
