package server

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

func TestDateInAWrongUnitIsRefusedByName(t *testing.T) {
	n := startNode(t)
	soon := time.Now().Add(time.Hour)
	for unit, date := range map[string]int64{"microseconds": soon.UnixMicro(), "nanoseconds": soon.UnixNano()} {
		wantRefusal(t, n.Do(http.MethodPost, fmt.Sprint("/v1/publish/a?expires_at=", date), "1"), 400, "bad_request", unit)
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", obj{"subject": "/a", "data": 1, "expires_at": date}), 400, "bad_request", unit)
		wantRefusal(t, n.Do(http.MethodPost, "/v1/admin/revocations", obj{"user": "a", "expires_at": date}), 400, "bad_request", unit)
		wantRefusal(t, n.Do(http.MethodGet, fmt.Sprint("/v1/history/a?since=", date), nil), 400, "bad_request", unit)
	}
	wantRefusal(t, n.Do(http.MethodGet, fmt.Sprint("/v1/history/a?since=", soon.Unix()), nil), 400, "bad_request", "like seconds")
	wantRefusal(t, n.Do(http.MethodPost, "/v1/admin/revocations", obj{"user": "a", "expires_at": soon.Unix()}), 400, "bad_request", "milliseconds")

	n.Get("/v1/history/a?since=0")
	for _, never := range []int64{9999999999999, 253402300799999, 8.64e15, 1<<53 - 1} {
		n.Batch(obj{"subject": "/a", "data": 1, "expires_at": never})
	}
}
