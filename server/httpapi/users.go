package httpapi

import (
	"cmp"

	"github.com/tidegate/tidegate/internal/wire"
)

const usersRoute = "/v1/admin/users"

func getUser(c *call) (any, error) {
	user := pathName(c)
	if err := cmp.Or(wire.CheckUser(user), wire.NoOptions(c.QueryString())); err != nil {
		return nil, err
	}
	return c.api.Users.Describe(c.Request().Context(), c.Host, user), nil
}

// findUser is getUser for any name. A path cannot carry "..", and some proxies decode its slashes.
func findUser(c *call) (any, error) {
	user, err := wire.ParseUserQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	return c.api.Users.Describe(c.Request().Context(), c.Host, user), nil
}

func listConnections(c *call) (any, error) {
	q, err := wire.ParseConnectionQuery(c.QueryString())
	switch {
	case err != nil:
		return nil, err
	case q.Cluster:
		return c.api.Users.List(c.Request().Context(), c.Host, q), nil
	default:
		return c.Limits.Registry.List(q), nil
	}
}

func closeConnection(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	return map[string]bool{"closed": true}, c.api.Users.Close(c.Request().Context(), c.Host, c.Param("connection"))
}

func disconnectUser(c *call) (any, error) {
	user, err := wire.ParseUserQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	c.Log.Info("disconnecting", "user", user)
	return c.api.Users.Disconnect(c.Request().Context(), c.Host, user), nil
}
