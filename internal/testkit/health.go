package testkit

import (
	"slices"

	"github.com/tidegate/tidegate/internal/wire"
)

// Health returns the server's findings.
func (a API) Health() (h wire.Health) {
	a.T.Helper()
	a.getInto("/v1/admin/health", &h)
	return h
}

// AwaitHealth waits until the server has a status and findings of just these kinds, in order, and returns that answer.
func (a API) AwaitHealth(status wire.Severity, kinds ...string) (h wire.Health) {
	a.T.Helper()
	reached := false
	defer func() {
		if !reached {
			a.T.Logf("wanted %s %v, and last got %+v", status, kinds, h)
		}
	}()
	Eventually(a.T, "the health is as expected", func() bool {
		h = a.Health()
		return h.Status == status && slices.EqualFunc(h.Findings, kinds, func(f wire.Finding, kind string) bool { return f.Kind == kind })
	})
	reached = true
	return h
}
