package users

import (
	"context"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/session"
)

var (
	listConnections = operation[wire.ConnectionQuery, wire.ConnectionPage]{"connections", listHere}
	closeConnection = operation[string, bool]{"close", func(host *session.Host, name string) bool { return host.Limits.Registry.Dismiss(name) }}
	disconnectUser  = operation[string, int]{"disconnect", func(host *session.Host, user string) int { return host.Limits.Registry.DismissUser(user) }}
)

// List returns a page of the connections of all nodes. They come node by node, in the order of the names of
// the nodes' registries. So the name of a page's last connection tells each node where it stands.
func (d *Directory) List(ctx context.Context, host *session.Host, q wire.ConnectionQuery) wire.ConnectionPage {
	s := listConnections.everywhere(ctx, d, host, q)
	parts := slices.DeleteFunc(s.parts, func(p part[wire.ConnectionPage]) bool { return len(p.answer.Connections) == 0 })
	slices.SortFunc(parts, func(a, b part[wire.ConnectionPage]) int {
		return strings.Compare(admit.RegistryOf(a.answer.Connections[0].Connection), admit.RegistryOf(b.answer.Connections[0].Connection))
	})

	page := wire.ConnectionPage{Unanswered: append([]wire.Unanswered{}, s.unanswered...)}
	for _, p := range parts {
		for _, c := range p.answer.Connections {
			if len(page.Connections) == q.Limit {
				page.NextPage = new(page.Connections[q.Limit-1].Connection)
				return page
			}
			c.Place = p.place
			page.Connections = append(page.Connections, c)
		}
		if p.answer.NextPage != nil {
			page.NextPage = p.answer.NextPage
			break
		}
	}
	return page
}

func listHere(host *session.Host, q wire.ConnectionQuery) wire.ConnectionPage {
	registry := host.Limits.Registry
	if registry.Precedes(q.After) {
		return wire.ConnectionPage{}
	}
	page := registry.List(q)
	var left room
	for i, c := range page.Connections {
		if !left.take(c) {
			return wire.ConnectionPage{Connections: page.Connections[:i], NextPage: new(page.Connections[i-1].Connection)}
		}
	}
	return page
}

// Close closes the connection with the given name, on whichever node has it. Its client may come back.
func (d *Directory) Close(ctx context.Context, host *session.Host, name string) error {
	if closeConnection.run(host, name) {
		return nil
	}
	s := closeConnection.everywhere(ctx, d, host, name)
	if slices.ContainsFunc(s.parts, func(p part[bool]) bool { return p.answer }) {
		return nil
	}
	if len(s.unanswered) == 0 {
		return fault.Errorf(fault.NotFound, "no node has a connection %.60q; it may have closed already", name)
	}
	code, addresses := fault.NotFound, make([]string, len(s.unanswered))
	for i, n := range s.unanswered {
		addresses[i] = n.Address
	}
	if s.late {
		code = fault.Unavailable
	}
	return fault.Errorf(code, "no node that answered has a connection %.60q; ask %s, which did not", name, strings.Join(addresses, " and "))
}

// Disconnect closes all of a user's connections. Their clients may come back.
func (d *Directory) Disconnect(ctx context.Context, host *session.Host, user string) wire.Disconnected {
	s := disconnectUser.everywhere(ctx, d, host, user)
	done := wire.Disconnected{Unanswered: s.unanswered}
	for _, p := range s.parts {
		done.Disconnected += p.answer
	}
	return done
}
