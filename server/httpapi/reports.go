package httpapi

import (
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/session"
)

func getReport(c *call) error {
	q, err := wire.ParseReportQuery(c.Param("seq"), c.QueryString())
	if err != nil {
		return err
	}
	deadline := time.Now().Add(q.Wait + 2*c.Config.Load().Limits.BodyTimeout)
	_ = http.NewResponseController(c.Response().Writer).SetWriteDeadline(deadline) // fails only if the client has gone

	if q.Wait > 0 {
		c.answer.End()
	}
	report, err := c.Report(session.Reading(c.Request().Context(), c.caller, &c.answer), c.caller, q)
	if err != nil {
		return err
	}
	return answerPage(c, report)
}
