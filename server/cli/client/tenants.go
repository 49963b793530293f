package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidegate/tidegate/internal/wire"
)

// Tenants returns the heaviest tenants, or those with a name, as one page. A limit of zero is none.
func (a Admin) Tenants(ctx context.Context, name string, limit int) (all wire.TenantPage, _ error) {
	const pageSize = 10_000
	seen := map[[2]string]bool{} // one that shrinks meanwhile may come again
	for query := (url.Values{"tenant": {name}}); ; query.Set("page", *all.NextPage) {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-len(all.Tenants))
		}
		query.Set("limit", strconv.Itoa(size))
		var p wire.TenantPage
		if err := a.client.call(ctx, http.MethodGet, "/v1/admin/tenants", query, nil, &p); err != nil {
			return all, err
		}
		for _, t := range p.Tenants {
			if key := [2]string{string(t.Budget), t.Tenant}; !seen[key] {
				seen[key], all.Tenants = true, append(all.Tenants, t)
			}
		}
		all.Total, all.Counting, all.NextPage = p.Total, all.Counting || p.Counting, p.NextPage
		if p.NextPage == nil || limit > 0 && len(all.Tenants) >= limit {
			return all, nil
		}
	}
}
