package httpapi

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
)

// backup streams one. If it fails on the way, the backup lacks its end, which every reader checks.
func backup(c *call) error {
	if err := cmp.Or(c.caller.MayAdminister(), wire.NoOptions(c.QueryString())); err != nil {
		return err
	}
	if !c.api.backingUp.TryLock() {
		return fault.Errorf(fault.Overloaded, "this node is making a backup already; retry when that is done")
	}
	defer c.api.backingUp.Unlock()
	if err := c.Gateway.Sync(c.Request().Context()); err != nil {
		return err
	}
	if err := c.Gateway.Erasures.AwaitRewrite(c.Request().Context()); err != nil {
		return err
	}
	err := c.Store.Backup(c.Config.Load().BackupDir(), func(bytes int64) io.Writer {
		header := c.Response().Header()
		header.Set(echo.HeaderContentType, "application/gzip")
		header.Set(echo.HeaderCacheControl, "no-store, no-transform")
		header.Set("X-Accel-Buffering", "no")
		header.Set(wire.BackupBytesHeader, strconv.FormatInt(bytes, 10))
		return patientWriter{&httpClient{response: c.Response()}, c.Config.Load().Limits.BodyTimeout}
	})
	if err != nil && c.Response().Committed {
		c.api.answerError(err, c)
		panic(http.ErrAbortHandler) // so that even a client that only saves the answer sees it fail
	}
	return err
}

// A patientWriter gives each write its own deadline, so an answer may take as long as it makes progress.
type patientWriter struct {
	*httpClient
	timeout time.Duration
}

func (w patientWriter) Write(p []byte) (int, error) {
	w.allow(w.timeout)
	return w.response.Write(p)
}
