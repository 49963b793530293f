package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/wire"
)

// A tally is a whole delivery report at one moment. It is not changed once it is filled.
type tally struct {
	wire.Report // with all its deliveries, in no order

	header    *report.Header
	now       int64
	cancelled int64 // when the message was superseded, or zero
	began     time.Time
	took      time.Duration
}

func newTally(seq uint64, h *report.Header, now int64) *tally {
	return &tally{Report: wire.Report{Seq: seq, Subject: h.Subject, Time: h.Time}, header: h, now: now, began: time.Now()}
}

// fill puts together the stored rows and what memory knew. Settings returns nil for a consumer that is gone.
func (t *tally) fill(records history.Records, recipients []consumer.Recipient, settings func(id uint64) *consume.Settings) {
	t.Deliveries = make([]wire.ReportRow, 0, len(recipients))
	unstored := func(r consumer.Recipient) {
		if s := settings(r.Consumer); s != nil {
			t.addUnsettled(s, report.Row{Time: max(t.header.Time, t.header.DeliverAt)}, r.Attempts, r.Unread)
		}
	}
	rest := byConsumer(recipients)
	report.Rows(records, t.Seq, func(id uint64, row report.Row) {
		var flown uint64
		for ; len(rest) > 0 && rest[0].Consumer <= id; rest = rest[1:] {
			if rest[0].Consumer == id {
				flown = rest[0].Attempts
			} else {
				unstored(rest[0])
			}
		}
		if row.Outcome != consume.Pending {
			t.add(wire.ReportRow{Consumer: row.Consumer, State: row.Outcome, Attempts: row.Attempts, Time: row.Time, Reply: row.Reply, Error: row.Error})
		} else if s := settings(id); s != nil {
			t.addUnsettled(s, row, flown, true)
		}
	})
	for _, r := range rest {
		unstored(r)
	}

	var sum uint64 // of the rows' hashes, since they have no order
	var text []byte
	for i := range t.Deliveries {
		row := &t.Deliveries[i]
		text = record.AppendField(record.AppendField(record.AppendField(text[:0], row.Consumer), row.State), row.Error)
		text = record.AppendUints(text, row.Attempts, record.Flags(row.InFlight))
		sum += xxhash.Sum64(text)
	}
	t.Version, t.took = fmt.Sprintf("%x", sum), time.Since(t.began)
}

// byConsumer sorts recipients in place, and merges those of the same consumer.
func byConsumer(recipients []consumer.Recipient) []consumer.Recipient {
	slices.SortFunc(recipients, func(a, b consumer.Recipient) int { return cmp.Compare(a.Consumer, b.Consumer) })
	merged := recipients[:0]
	for _, r := range recipients {
		if n := len(merged); n > 0 && merged[n-1].Consumer == r.Consumer {
			last := &merged[n-1]
			last.Unread, last.Attempts = last.Unread || r.Unread, max(last.Attempts, r.Attempts)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// addUnsettled adds a consumer that has not settled the message. That is in flight if flown, its attempts,
// is not zero. Otherwise it waits, or the consumer has dropped it unread.
func (t *tally) addUnsettled(s *consume.Settings, row report.Row, flown uint64, waits bool) {
	shown := wire.ReportRow{
		Consumer: s.Name, State: consume.Pending, InFlight: flown > 0, Attempts: max(flown, row.Attempts), Time: t.header.Time, Error: row.Error,
	}
	deadlines := report.DeadlinesAt(s, row.Time, t.header.ExpiresAt, t.cancelled)
	switch outcome, at := deadlines.Outcome(t.now); {
	case shown.InFlight:
	case outcome != consume.Pending:
		shown.State, shown.Time = outcome, at
	case !waits:
		shown.State = consume.Dropped
	}
	t.add(shown)
}

func (t *tally) add(row wire.ReportRow) {
	t.Deliveries = append(t.Deliveries, row)
	switch row.State {
	case consume.Pending:
		t.Counts.Pending++
	case consume.Acked:
		t.Counts.Acked++
	case consume.Cancelled:
		t.Counts.Cancelled++
	case consume.Dead:
		t.Counts.Dead++
	case consume.Dropped:
		t.Counts.Dropped++
	}
}

// page returns the report with the deliveries that a query selects. Consumers of the same name, of
// which all but one have been deleted, stay on one page.
func (t *tally) page(q wire.ReportQuery) wire.Report {
	page := t.Report
	page.Deliveries = nil
	if q.Limit == 0 {
		return page
	}
	cut := func() { // now and then, which is far cheaper than sorting them all
		rows := page.Deliveries
		slices.SortFunc(rows, func(a, b wire.ReportRow) int {
			return cmp.Or(cmp.Compare(a.Consumer, b.Consumer), cmp.Compare(a.Time, b.Time))
		})
		n := q.Limit
		for n < len(rows) && rows[n].Consumer == rows[n-1].Consumer {
			n++
		}
		if n < len(rows) {
			page.Deliveries, page.NextPage = rows[:n], new(rows[n-1].Consumer)
		}
	}
	for _, row := range t.Deliveries {
		if q.State != "" && row.State != q.State || row.Consumer <= q.After || page.NextPage != nil && row.Consumer > *page.NextPage {
			continue
		}
		if page.Deliveries = append(page.Deliveries, row); len(page.Deliveries) > 2*q.Limit {
			cut()
		}
	}
	cut()
	return page
}
