package wire

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// A ReportQuery selects a page of a message's delivery report.
type ReportQuery struct {
	PageQuery
	Seq     uint64
	State   consume.Outcome // empty for all
	Wait    time.Duration   // for none to be pending or, with Version, for a change
	Version string          // of an earlier answer
}

const maxReportWait = time.Minute

var reportOptions = setters[ReportQuery]{
	"limit":   func(q *ReportQuery, f field) error { return f.count(&q.Limit, 0) },
	"page":    func(q *ReportQuery, f field) error { return f.text(&q.After) },
	"version": func(q *ReportQuery, f field) error { return f.text(&q.Version) },
	"state": func(q *ReportQuery, f field) error {
		word, err := f.choice(string(consume.Pending), string(consume.Acked), string(consume.Cancelled), string(consume.Dead), string(consume.Dropped))
		q.State = consume.Outcome(word)
		return err
	},
	"wait_ms": func(q *ReportQuery, f field) error {
		ms, err := f.integer(0, maxReportWait.Milliseconds())
		q.Wait = time.Duration(ms) * time.Millisecond
		return err
	},
}

// ParseReportQuery reads the seq in the path of the report's route, and its query.
func ParseReportQuery(seq, query string) (q ReportQuery, err error) {
	if q.Seq, err = strconv.ParseUint(seq, 10, 53); err != nil || q.Seq == 0 {
		return q, fault.Errorf(fault.BadRequest, `%.40q is no seq; give the "seq" that the publish of a guaranteed message answered`, seq)
	}
	q.Limit = defaultLimit
	err = reportOptions.applyQuery(&q, query)
	return q, err
}

// A Report answers a [ReportQuery].
type Report struct {
	Seq        uint64          `json:"seq"`
	Subject    subject.Subject `json:"subject"`
	Time       int64           `json:"time"`
	Counts     ReportCounts    `json:"counts"`
	Version    string          `json:"version"` // changes with the report
	Deliveries []ReportRow     `json:"deliveries"`
	NextPage   *string         `json:"next_page"`
}

// ReportCounts are the consumers of a message, by what has become of it.
type ReportCounts struct {
	Pending   int `json:"pending"`
	Acked     int `json:"acked"`
	Cancelled int `json:"cancelled"`
	Dead      int `json:"dead"`
	Dropped   int `json:"dropped"`
}

// A ReportRow is one of those consumers.
type ReportRow struct {
	Consumer string          `json:"consumer"`
	State    consume.Outcome `json:"state"`
	InFlight bool            `json:"in_flight,omitzero"`
	Attempts uint64          `json:"attempts"`
	Time     int64           `json:"time"` // since when it has been so
	Reply    jsontext.Value  `json:"reply,omitzero"`
	Error    string          `json:"error,omitzero"` // of its last failed attempt
}
