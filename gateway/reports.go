package gateway

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// Reports tells publishers what has become of their messages.
type Reports struct {
	*parts
	watchers reportWatchers

	large chan *tally // a token for gathering a large report, which is the last of those
}

func newReports(p *parts) *Reports {
	rs := &Reports{parts: p, large: make(chan *tally, 1)}
	rs.large <- new(tally)
	return rs
}

// Get returns a page of a delivery report. If the query asks it to wait, it does so only while stay reports true.
// Its caller comes after a [Gateway.Sync].
func (rs *Reports) Get(ctx context.Context, caller *grant.Caller, q wire.ReportQuery, stay func() bool) (wire.Report, error) {
	const (
		least = 50 * time.Millisecond // between two looks
		most  = time.Second           // since time alone changes a report too
	)
	deadline := time.Now().Add(q.Wait)
	if err := rs.check(ctx, caller, q.Seq); err != nil {
		return wire.Report{}, err
	}
	var changed chan struct{}
	if q.Wait > 0 {
		changed = make(chan struct{}, 1)
		if err := rs.watchers.add(q.Seq, caller.Payer(), changed); err != nil {
			return wire.Report{}, err
		}
		defer rs.watchers.remove(q.Seq, caller.Payer(), changed)
	}
	for {
		t, err := rs.tally(ctx, caller.Payer(), q.Seq)
		if err != nil {
			return wire.Report{}, err
		}
		left := time.Until(deadline)
		if left <= 0 || !stay() || q.Version == "" && t.Counts.Pending == 0 || q.Version != "" && q.Version != t.Version {
			return t.page(q), nil
		}
		if !wait.Sleep(ctx, min(least, left)) {
			return wire.Report{}, ctx.Err()
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-time.After(min(most, time.Until(deadline))):
		}
	}
}

// check returns an error unless the caller may read a report.
func (rs *Reports) check(ctx context.Context, caller *grant.Caller, seq uint64) error {
	if rs.config.Load().Delivery == message.Standard {
		return errNoConsumers
	}
	switch state := rs.hub.State(); {
	case state.Level < member.Shared:
		return fault.Errorf(fault.Conflict, "delivery reports begin once every node of the cluster has been upgraded; `tidegate cluster status` shows which are left")
	case seq > state.Head:
		return fault.Errorf(fault.NotFound, `no message has the seq %d yet; give the "seq" that a publish answered`, seq)
	}
	h, _, err := rs.header(seq)
	if err != nil {
		return err
	}
	if name := subject.Pattern(h.Subject); rights.Publishable(caller, name) {
		_, err = rs.rights.ForPublish(ctx, caller, subject.Set{name})
	} else {
		err = caller.MayPublish(h.Subject)
	}
	if code := fault.Public(err).Code; code == fault.Forbidden || code == fault.Unauthorized { // err would name the subject
		return fault.Errorf(code, "only a token that may publish to its subject may read the report of message %d; cover that in permissions.publish", seq)
	}
	return err
}

func (rs *Reports) errGone(seq uint64) error {
	return fault.Errorf(fault.ReportGone, "the report of message %d is gone; read it sooner, or raise history.report_age and history.report_bytes", seq)
}

// header returns that of a report, and about how many consumers it has.
func (rs *Reports) header(seq uint64) (h *report.Header, audience int, err error) {
	gone := false
	err = rs.inspector.read(func(consumers consumer.Engine, records history.Records) {
		if gone = seq <= consumers.Summary().Reports.Floor; !gone {
			h = report.HeaderOf(records, seq)
		}
		if h != nil {
			audience = consumers.Audience(messageOf(seq, h))
		}
	})
	if err == nil && h == nil && !gone { // no consumer took it
		err = rs.store.Messages([]uint64{seq}, func(_ int, m *message.Message) bool {
			h = report.NewHeader(m, 0)
			return false
		})
	}
	if err == nil && h == nil {
		err = rs.errGone(seq)
	}
	return h, audience, err
}

func messageOf(seq uint64, h *report.Header) *message.Message {
	return &message.Message{Seq: seq, Subject: h.Subject, Rank: h.Rank, DeliverAt: h.DeliverAt}
}

// tally returns a report as it is now. Large ones are gathered one at a time, in at most a quarter of
// the time, since each holds up apply for a moment. Those who wait for the same one share it.
func (rs *Reports) tally(ctx context.Context, payer fair.Payer, seq uint64) (t *tally, err error) {
	const large = 2000
	asked := time.Now()
	h, audience, err := rs.header(seq)
	if err != nil {
		return nil, err
	}
	if audience < large {
		err = rs.usage.Scan(ctx, payer, func() (err error) {
			t, err = rs.gather(seq, h, clock.Millis())
			return err
		})
		return t, err
	}
	var last *tally
	select {
	case last = <-rs.large:
		defer func() { rs.large <- last }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if last.Seq == seq && last.began.After(asked) {
		return last, nil
	}
	if !wait.Sleep(ctx, time.Until(last.began.Add(4*last.took))) {
		return nil, ctx.Err()
	}
	t, err = rs.gather(seq, h, clock.Millis())
	if err == nil {
		last = t
	}
	return t, err
}

// gather reads the memory first and the rows afterwards, so that a message which moves meanwhile is found in one of them.
func (rs *Reports) gather(seq uint64, h *report.Header, now int64) (*tally, error) {
	t := newTally(seq, h, now)
	var recipients []consumer.Recipient
	err := rs.inspector.read(func(consumers consumer.Engine, records history.Records) {
		turn := h.Turn
		if stored := report.HeaderOf(records, seq); stored != nil { // a delayed one may have got its turn since
			turn = stored.Turn
		}
		recipients = consumers.Recipients(records, messageOf(seq, h), turn)
		t.cancelled = consumers.Marks().CancelledAt(records, h.Subject, seq)
	})
	if err == nil {
		err = rs.store.LongView(func(records history.Records) { t.fill(records, recipients, rs.directory.Settings) })
	}
	if floor := rs.inspector.summarize().Reports.Floor; err == nil && seq <= floor { // which also waits until those rows are durable
		err = rs.errGone(seq)
	}
	return t, err
}
