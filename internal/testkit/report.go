package testkit

import (
	"encoding/json"
	"fmt"
)

// A Report is a page of a message's delivery report.
type Report struct {
	Counts     ReportCounts
	Version    string
	NextPage   *string `json:"next_page"`
	Deliveries []struct {
		Consumer, State, Error string
		InFlight               bool `json:"in_flight"`
		Attempts               int
		Time                   int64
		Reply                  json.RawMessage
	}
}

// ReportCounts are the counts of a [Report].
type ReportCounts struct{ Pending, Acked, Cancelled, Dead, Dropped int }

// Report returns that of a message, for the given query.
func (a API) Report(seq uint64, query string) (r Report) {
	a.T.Helper()
	a.GetInto(fmt.Sprintf("/v1/deliveries/%d?%s", seq, query), &r)
	return r
}

// Lines returns a line for each delivery, such as `van acked 1 "done"`.
func (r Report) Lines() (lines []string) {
	for _, d := range r.Deliveries {
		line := fmt.Sprint(d.Consumer, " ", d.State, " ", d.Attempts)
		if d.InFlight {
			line += " in flight"
		}
		if note := string(d.Reply) + d.Error; note != "" {
			line += " " + note
		}
		lines = append(lines, line)
	}
	return lines
}
