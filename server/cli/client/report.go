package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

func reportPath(seq uint64) string {
	return "/v1/deliveries/" + strconv.FormatUint(seq, 10)
}

// Report returns the delivery report of a message, with up to limit of its deliveries that have
// the state. No state means any, and a negative limit is none. The counts are those of the first page.
func (c *Client) Report(ctx context.Context, seq uint64, state consume.Outcome, limit int) (whole wire.Report, _ error) {
	const pageDeliveries = 10_000
	for query := (url.Values{"state": {string(state)}}); ; {
		size := pageDeliveries
		if limit >= 0 {
			size = min(size, limit-len(whole.Deliveries))
		}
		query.Set("limit", strconv.Itoa(size))
		var page wire.Report
		if err := c.call(ctx, http.MethodGet, reportPath(seq), query, nil, &page); err != nil {
			return whole, err
		}
		if query.Has("page") {
			whole.Deliveries, whole.NextPage = append(whole.Deliveries, page.Deliveries...), page.NextPage
		} else {
			whole = page
		}
		if page.NextPage == nil || limit >= 0 && len(whole.Deliveries) >= limit {
			return whole, nil
		}
		query.Set("page", *page.NextPage)
	}
}

// AwaitReport returns once no consumer has the message pending, or after patience unless that is zero.
// Until then it gives show, which may be nil, the report without its list whenever the counts have changed.
func (c *Client) AwaitReport(ctx context.Context, seq uint64, patience time.Duration, show func(wire.Report) error) error {
	const longestWait = attemptTimeout * 2 / 3
	began := time.Now()
	var shown wire.ReportCounts
	report, err := c.Report(ctx, seq, "", 0)
	for err == nil && report.Counts.Pending > 0 {
		if show != nil && report.Counts != shown {
			shown = report.Counts
			if err := show(report); err != nil {
				return err
			}
		}
		hold := longestWait
		if patience > 0 {
			hold = min(hold, patience-time.Since(began))
		}
		if hold < time.Millisecond {
			break
		}
		query := url.Values{"limit": {"0"}, "wait_ms": {strconv.FormatInt(hold.Milliseconds(), 10)}}
		if show != nil {
			query.Set("version", report.Version)
		}
		// Only a request that does not wait is retried, so that RetryFor counts from the start of the outage.
		err = c.request(ctx, http.MethodGet, reportPath(seq), query, nil, &report)
		if outage, away := errors.AsType[*OutageError](err); away {
			// The server may refuse only requests that wait, so without a pause this would spin.
			if outage.heldBack() && !wait.Sleep(ctx, min(outage.wait, hold)) {
				return ctx.Err()
			}
			report, err = c.Report(ctx, seq, "", 0)
		}
	}
	return err
}
