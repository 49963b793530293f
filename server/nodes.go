package server

import (
	"cmp"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/protocol"
)

// getNodes answers on a node that is not ready too, since that is when an operator asks.
func (s *Server) getNodes(c echo.Context) error {
	caller, err := s.identify(c.Request())
	if err != nil {
		return err
	}
	if err := cmp.Or(caller.MayAdminister(), protocol.NoOptions(c.QueryString())); err != nil {
		return err
	}
	if s.member == nil {
		return answer(c, protocol.Nodes{Level: uint64(member.Newest), Nodes: []protocol.Node{s.describe()}})
	}
	return answer(c, s.member.Nodes())
}

func (s *core) removeNode(c echo.Context) (any, error) {
	force, err := protocol.ParseRemovalQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	if s.server.member == nil {
		return nil, protocol.Errorf(protocol.NotFound, "this server runs alone, so it has no members; ask a node of the cluster")
	}
	name := strings.TrimPrefix(c.Request().URL.Path, "/v1/admin/nodes/") // Echo's parameter is decoded only sometimes
	return map[string]bool{"removed": true}, s.server.member.Remove(c.Request().Context(), name, force)
}

func (s *Server) describe() protocol.Node {
	node := protocol.Node{
		Node: s.node, Address: s.address, State: protocol.NodeJoining, Self: true,
		Level: uint64(member.Newest), ClockAheadMS: clock.Offset().Milliseconds(),
	}
	if c := s.core.Load(); c != nil {
		node.Connections, node.Seq = c.host.Limits.Registry.Connections(), c.gateway.Seq()
	}
	if _, err := s.readyCore(); err == nil {
		node.State = protocol.NodeReady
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
