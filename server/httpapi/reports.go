package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/wire"
)

func getReport(c *call) error {
	q, err := wire.ParseReportQuery(c.Param("seq"), c.QueryString())
	if err != nil {
		return err
	}
	deadline := time.Now().Add(q.Wait + 2*c.Config.Limits.BodyTimeout)
	_ = http.NewResponseController(c.Response().Writer).SetWriteDeadline(deadline) // fails only if the client has gone

	valid := func() error { return cmp.Or(c.caller.Expired(clock.Now()), c.Gateway.Revocations.Revoked(c.caller)) }
	report, err := c.Gateway.Reports.Get(c.Request().Context(), c.caller, q, func() bool { return c.Host.Ending() == nil && valid() == nil })
	if err == nil && q.Wait > 0 {
		err = valid()
	}
	if err != nil {
		return err
	}
	return answer(c, report)
}
