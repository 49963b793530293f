package httpapi

import (
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

// erase logs no pattern, since a name may be what is to be forgotten.
func erase(c *call) (any, error) {
	text, err := readObject(c)
	if err != nil {
		return nil, err
	}
	patterns, err := wire.ParseErase(text)
	if err != nil {
		return nil, err
	}
	// A large one may outlast the server's deadlines.
	deadlines := http.NewResponseController(c.Response().Writer)
	_, _ = deadlines.SetReadDeadline(time.Time{}), deadlines.SetWriteDeadline(time.Time{}) // they fail only if the client has gone
	erased, err := c.Gateway.Erasures.Erase(c.Request().Context(), patterns)
	if err == nil {
		c.Log.Info("erased", "id", erased.ID, "by", c.caller.User, "messages", erased.Messages, "snapshots", erased.Snapshots)
	}
	return erased, err
}

func getErasure(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	return c.Gateway.Erasures.Progress(c.Request().Context(), c.Param("id"))
}
