package server

import (
	"context"
	"net"
	"os"
	"strconv"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wire"
)

// Nodes describes the cluster, or this node alone.
func (s *Server) Nodes() wire.Nodes {
	if s.member == nil {
		return wire.Nodes{Level: uint64(member.Newest), Nodes: []wire.Node{s.describe()}}
	}
	return s.member.Nodes()
}

// RemoveNode takes a member out of the cluster.
func (s *Server) RemoveNode(ctx context.Context, name string, force bool) error {
	if s.member == nil {
		return fault.Errorf(fault.NotFound, "this server runs alone, so it has no members; ask a node of the cluster")
	}
	return s.member.Remove(ctx, name, force)
}

func (s *Server) describe() wire.Node {
	node := wire.Node{
		Node: s.node, Address: s.address, State: wire.NodeJoining, Self: true,
		Level: uint64(member.Newest), ClockAheadMS: clock.Offset().Milliseconds(),
	}
	backend, unready := s.instanceBackend()
	if backend != nil {
		node.Connections, node.Seq = backend.Limits.Registry.Connections(), backend.Gateway.Seq()
	}
	if unready == nil {
		node.State = wire.NodeReady
	}
	return node
}

// listedAddress names a node the same way at each start, and apart from nodes on other hosts
// that listen on the same loopback or wildcard address.
func listedAddress(bound net.Addr) string {
	host, err := os.Hostname()
	if tcp, ok := bound.(*net.TCPAddr); ok && err == nil && (tcp.IP.IsUnspecified() || tcp.IP.Equal(net.IPv4(127, 0, 0, 1)) || tcp.IP.Equal(net.IPv6loopback)) {
		return net.JoinHostPort(host, strconv.Itoa(tcp.Port))
	}
	return bound.String()
}
