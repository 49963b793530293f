package httpapi

import "github.com/tidegate/tidegate/internal/wire"

func listTenants(c *call) (any, error) {
	q, err := wire.ParseTenantQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	return c.Gateway.Tenants(c.Request().Context(), q)
}
