package testkit

import (
	"net/url"

	"github.com/tidegate/tidegate/internal/wire"
)

// User returns what the nodes know about one.
func (a API) User(name string) (u wire.User) {
	a.T.Helper()
	a.getInto("/v1/admin/users/"+url.PathEscape(name), &u)
	return u
}

// ClusterConnections returns a page of the connections of all nodes.
func (a API) ClusterConnections(query string) (page wire.ConnectionPage) {
	a.T.Helper()
	a.getInto("/v1/admin/connections?scope=cluster&"+query, &page)
	return page
}
