package client

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/internal/wire"
)

func TestReportJoinsItsPagesUpToTheLimit(t *testing.T) {
	const consumers = 25_000
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		after, _ := strconv.Atoi(r.FormValue("page"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		var page wire.Report
		for i := after + 1; i <= min(after+limit, consumers); i++ {
			page.Deliveries = append(page.Deliveries, wire.ReportRow{Consumer: strconv.Itoa(i)})
		}
		if after+limit < consumers {
			page.NextPage = new(strconv.Itoa(after + limit))
		}
		_, _ = w.Write(wire.Marshal(page))
	}))
	defer server.Close()
	c := Client{Locate: func() (Endpoint, error) {
		at, err := url.Parse(server.URL)
		return Endpoint{URL: at}, err
	}}

	for limit, want := range map[int]int{-1: consumers, 10_001: 10_001} {
		r, err := c.Report(t.Context(), 1, "", limit)
		if err != nil || len(r.Deliveries) != want || r.Deliveries[want-1].Consumer != strconv.Itoa(want) || (r.NextPage == nil) != (want == consumers) {
			t.Errorf("limit %d: got %d deliveries and the next page %v, %v; want %d", limit, len(r.Deliveries), r.NextPage, err, want)
		}
	}
}
