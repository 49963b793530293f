package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// recordsOf returns the values of a kind.
func (r *replica) recordsOf(kind history.Kind) (values []string) {
	must(0, r.store.Each(kind, func(_ history.Address, stored *record.Reader) { values = append(values, string(stored.Rest)) }))
	return values
}

// numberedJobs are on the subjects "/job/<000>" and on.
func numberedJobs(n int) entry.Publish {
	batch := jobs(n, message.Message{})
	for i := range batch.Items {
		batch.Items[i].Message.Subject = subject.Subject(fmt.Sprintf("/job/<%03d>", i))
	}
	return batch
}

func TestMessagesShareRecordsWhichKeepOnlyTheUnsettled(t *testing.T) {
	const total, dealt = 200, 100
	for _, start := range []string{"new", "oldest"} {
		r := withConsumers(t, 0, "")
		entries := []entry.Entry{entry.Define{Settings: must(wire.ParseSettings("c", fmt.Appendf(nil, `{"subject":"/job/*","start":%q}`, start)))}, numberedJobs(total)}
		if start == "oldest" {
			slices.Reverse(entries)
		}
		r.follow(entries...)
		expect := func(kind history.Kind, records, messages int) {
			t.Helper()
			values := r.recordsOf(kind)
			if n := strings.Count(strings.Join(values, ""), "/job/"); len(values) != records || n != messages {
				t.Errorf("%s: kind %d has %d messages in %d records, want %d in %d", start, kind, n, len(values), messages, records)
			}
		}
		expect(history.QueueRun, 7, total)

		r.follow(entry.Claim{Consumer: 1, Time: 2, Workers: []entry.Worker{{ID: 1, Limit: dealt / 2}, {ID: 2, Limit: dealt / 2}}})
		expect(history.QueueRun, 4, total-dealt)
		expect(history.InFlight, 4, dealt)

		held := r.inFlight(1)
		r.follow(entry.Acks{Time: 3, Receipts: held[:70]}, entry.Trim{Through: total})
		expect(history.InFlight, 2, dealt-70)

		r.restart()
		if got := r.inFlight(1); !slices.Equal(got, held[70:]) {
			t.Errorf("%s: after a restart, %v are in flight", start, got)
		}
		if kept := r.store.State().Kept; kept != total-70 {
			t.Errorf("%s: the store keeps %d", start, kept)
		}
		r.drain(1)
		expect(history.QueueRun, 0, 0)
		expect(history.InFlight, 0, 0)
		if got := r.consumers().Find(1).Counts(); got != (consume.Counts{Acked: total}) || r.store.State().Kept != 0 {
			t.Errorf("%s: at the end it has %+v, and the store keeps %d", start, got, r.store.State().Kept)
		}
	}
}

// withReports returns a replica whose two consumers have acknowledged so many numbered jobs.
func withReports(t *testing.T, n int) *replica {
	r := withConsumers(t, 2, `{"subject":"/job/*"}`)
	r.follow(numberedJobs(n))
	r.drain(1)
	r.drain(2)
	return r
}

func (r *replica) expectReports(t *testing.T, want int, bytes int64) {
	t.Helper()
	headers, rows := len(r.recordsOf(history.ReportHeader)), len(r.recordsOf(history.ReportRow))
	if got := r.consumers().Summary().Reports.Bytes; headers != want || rows != 2*want || got != bytes {
		t.Errorf("%d headers and %d rows count for %d bytes; want %d reports and %d bytes", headers, rows, got, want, bytes)
	}
}

// erase does so to the end, in steps of the given effort.
func (r *replica) erase(effort int, patterns ...subject.Pattern) {
	number := r.follow(entry.Erase{Time: 1, Patterns: patterns}).Outcomes[0].Erasure
	for r.store.State().Erasures.Removed < number {
		r.follow(entry.EraseStep{Time: 1, Effort: effort, Through: number})
	}
}

func TestReportsGoWholeAndNoMoreThanMust(t *testing.T) {
	const total = 150 // several of an erasure's pages
	r := withReports(t, total)
	each := r.consumers().Summary().Reports.Bytes / total

	r.follow(entry.ForgetReports{MaxBytes: 140 * each})
	r.expectReports(t, 140, 140*each)
	if floor := r.consumers().Summary().Reports.Floor; floor != 10 {
		t.Errorf("the floor is %d", floor)
	}

	r.erase(100, "/job/<073>") // a step ends among the rows of a page
	r.erase(10_000, "/job/<074>", "/job/<149>")
	r.expectReports(t, 137, 137*each)

	r.follow(entry.ForgetReports{Before: 2, MaxBytes: 1 << 30})
	r.expectReports(t, 0, 0)
}
