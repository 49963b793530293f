package httpapi

import (
	"cmp"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidegate/tidegate/internal/wire"
)

// evenUnready serves an admin's route without options on a node that is not ready too, since that is when an operator asks.
func (a *api) evenUnready(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		caller, err := a.identify(c.Request())
		if err != nil {
			return err
		}
		if err := cmp.Or(caller.MayAdminister(), wire.NoOptions(c.QueryString())); err != nil {
			return err
		}
		return next(c)
	}
}

func (a *api) getNodes(c echo.Context) error {
	return answer(c, a.Node.Nodes())
}

func (a *api) getHealth(c echo.Context) error {
	return answer(c, a.Node.Health(c.Request().Context()))
}

func removeNode(c *call) (any, error) {
	force, err := wire.ParseRemovalQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	name := strings.TrimPrefix(c.Request().URL.Path, "/v1/admin/nodes/") // Echo's parameter is decoded only sometimes
	return map[string]bool{"removed": true}, c.api.Node.RemoveNode(c.Request().Context(), name, force)
}

// getMetrics answers on a node that is not ready too, since that is what an alert must see.
func (a *api) getMetrics(c echo.Context) error {
	caller, err := a.identify(c.Request())
	if err != nil {
		return err
	}
	if err := caller.MayReadMetrics(); err != nil {
		return err
	}
	promhttp.HandlerFor(a.Metrics, promhttp.HandlerOpts{}).ServeHTTP(c.Response(), c.Request())
	return nil
}

// getStats answers with this node's metrics as one JSON object: each name, less tidegate_,
// with the sum over its labels. A histogram gives its _sum and its _count.
func (a *api) getStats(c echo.Context) error {
	families, err := a.Metrics.Gather()
	if err != nil {
		return err
	}
	stats := map[string]float64{"time": float64(time.Now().UnixMilli())}
	for _, family := range families {
		name, ours := strings.CutPrefix(family.GetName(), "tidegate_")
		if !ours && !strings.HasPrefix(name, "process_") && name != "go_goroutines" {
			continue
		}
		for _, m := range family.GetMetric() {
			h := m.GetHistogram()
			if h != nil {
				stats[name+"_sum"], stats[name+"_count"] = h.GetSampleSum(), float64(h.GetSampleCount())
			} else {
				stats[name] += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return answer(c, stats)
}
