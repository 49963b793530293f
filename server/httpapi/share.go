package httpapi

import (
	"net/http"
	"sync"
	"time"

	"github.com/tidegate/tidegate/server/admit"
)

// withBody serves a request that counts against the node's budget until it is answered. The handler reads its body.
func withBody(next handler) handler {
	return func(c *call) error {
		admit.ChargeUpload(c.Request(), c.caller.Payer())
		c.upload.response = c.Response().Writer
		defer c.upload.finish()
		c.share = c.Limits.Share(c.caller.Payer(), &c.upload)
		return holdingShare(c, next)
	}
}

// withoutBody is withBody for a request that is complete already.
func withoutBody(next handler) handler {
	return func(c *call) error {
		dropBody(c.Request())
		c.share = c.Limits.Share(c.caller.Payer(), nil)
		c.Limits.Pace(c.caller.Payer())
		return holdingShare(c, next)
	}
}

func holdingShare(c *call, next handler) error {
	defer c.share.Release()
	if err := c.share.Begin(); err != nil {
		return err
	}
	return next(c)
}

// paged serves a read whose answer may be large.
func paged(next handler) handler {
	return func(c *call) (err error) {
		if c.answer, err = c.BeginRead(c.Request().Context(), c.caller.Payer()); err != nil {
			return err
		}
		defer c.answer.End()
		return next(c)
	}
}

// An upload is the reading of a request's body, which any goroutine may interrupt.
type upload struct {
	mu       sync.Mutex
	response http.ResponseWriter // nil once the handler has returned, and the connection is another request's
}

// Dismiss implements [admit.Dismisser].
func (u *upload) Dismiss(uint16, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.response != nil {
		_ = http.NewResponseController(u.response).SetReadDeadline(time.Now()) // fails only if the client has gone
	}
}

func (u *upload) finish() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.response = nil
}
