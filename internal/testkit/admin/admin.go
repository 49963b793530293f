// Package admin reads the larger answers of the admin routes into the server's own types. It is apart from
// the test kit, which the tests of those types use.
package admin

import (
	"net/url"
	"slices"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

// Health returns the server's findings.
func Health(a testkit.API) (h wire.Health) {
	a.T.Helper()
	a.GetInto("/v1/admin/health", &h)
	return h
}

// AwaitHealth waits until the server has a status and findings of just these kinds, in order, and returns that answer.
func AwaitHealth(a testkit.API, status wire.Severity, kinds ...string) (h wire.Health) {
	a.T.Helper()
	reached := false
	defer func() {
		if !reached {
			a.T.Logf("wanted %s %v, and last got %+v", status, kinds, h)
		}
	}()
	testkit.Eventually(a.T, "the health is as expected", func() bool {
		h = Health(a)
		return h.Status == status && slices.EqualFunc(h.Findings, kinds, func(f wire.Finding, kind string) bool { return f.Kind == kind })
	})
	reached = true
	return h
}

// User returns what the nodes know about one.
func User(a testkit.API, name string) (u wire.User) {
	a.T.Helper()
	a.GetInto("/v1/admin/users/"+url.PathEscape(name), &u)
	return u
}

// ClusterConnections returns a page of the connections of all nodes.
func ClusterConnections(a testkit.API, query string) (page wire.ConnectionPage) {
	a.T.Helper()
	a.GetInto("/v1/admin/connections?scope=cluster&"+query, &page)
	return page
}
