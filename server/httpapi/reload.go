package httpapi

import (
	"cmp"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/wire"
)

// reload answers on a node that is not ready too, since other settings may be what it lacks.
func (a *api) reload(c echo.Context) error {
	caller, err := a.identify(c.Request())
	if err != nil {
		return err
	}
	if err := cmp.Or(caller.MayAdminister(), wire.NoOptions(c.QueryString())); err != nil {
		return err
	}
	reloaded, err := a.Node.Reload(c.Request().Context())
	if err != nil {
		return err
	}
	return answer(c, reloaded)
}
