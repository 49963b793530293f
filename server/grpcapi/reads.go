package grpcapi

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/session"
)

// pageBytes ends a page early enough that its last message keeps it within the 4 MiB that clients take by default.
const pageBytes = 2 << 20

// read serves a call that answers with one page. That counts against the caller's rate, and against
// the node's budget until the client has taken it.
func read[Page proto.Message](ctx context.Context, s *service, invalid error, get func(context.Context, *call) (Page, error)) (page Page, err error) {
	c := callOf(ctx)
	c.body.share.Submitted()
	if invalid != nil {
		return page, s.status(ctx, invalid)
	}
	if c.answer, err = c.BeginRead(ctx, c.caller.Payer()); err != nil {
		return page, s.status(ctx, err)
	}
	defer c.answer.End()
	if page, err = get(session.Reading(ctx, c.caller, &c.answer), c); err == nil {
		c.release = c.Limits.Outbound.Hold(&c.response, c.caller.Payer(), 2*proto.Size(page))
	}
	return page, s.status(ctx, err)
}

func textOf(page *string) string {
	if page == nil {
		return ""
	}
	return *page
}

func totalOf(total *int) *uint64 {
	if total == nil {
		return nil
	}
	return new(uint64(*total))
}

func (s *service) Snapshot(ctx context.Context, r *pb.SnapshotRequest) (*pb.SnapshotResponse, error) {
	callOf(ctx).attempt.Subjects = r.Subjects
	q, err := wire.Options(nil).Number("limit", int64(r.Limit)).Text("page", r.Page).
		Text("where", r.Where).List("order_by", r.OrderBy).Optional("offset", r.Offset).Snapshots(r.Subjects)
	q.MaxBytes = pageBytes
	return read(ctx, s, err, func(ctx context.Context, c *call) (*pb.SnapshotResponse, error) {
		page, err := c.Gateway.Reader.Snapshots(ctx, c.caller, q)
		return &pb.SnapshotResponse{
			Messages: messagesOf(page.Messages), Cursor: string(page.Cursor.Append(nil)), NextPage: textOf(page.NextPage), Total: totalOf(page.Total),
		}, err
	})
}

func (s *service) History(ctx context.Context, r *pb.HistoryRequest) (*pb.HistoryResponse, error) {
	callOf(ctx).attempt.Subjects = r.Subjects
	q, err := wire.Options(nil).Text("cursor", r.Cursor).Number("since", r.Since).Number("until", r.Until).Number("last", int64(r.Last)).
		Number("limit", int64(r.Limit)).Text("where", r.Where).Seq("after", r.After).Seq("before", r.Before).History(r.Subjects)
	q.Count, q.MaxBytes = r.Count, pageBytes
	return read(ctx, s, err, func(ctx context.Context, c *call) (*pb.HistoryResponse, error) {
		page, err := c.Gateway.Reader.History(ctx, c.caller, q)
		return &pb.HistoryResponse{
			Messages: messagesOf(page.Messages), Cursor: string(page.Cursor.Append(nil)), More: page.More, NextBefore: page.NextBefore,
			Total: totalOf(page.Total), TotalCapped: page.TotalCapped, LastCapped: page.LastCapped,
		}, err
	})
}

// outcomes are in the order of [pb.Outcome].
var outcomes = []consume.Outcome{"", consume.Pending, consume.Acked, consume.Cancelled, consume.Dead, consume.Dropped}

func (s *service) Report(ctx context.Context, r *pb.ReportRequest) (*pb.ReportResponse, error) {
	state := r.State.String()
	if uint(r.State) < uint(len(outcomes)) {
		state = string(outcomes[r.State])
	}
	q, err := wire.Options(nil).Text("state", state).Text("page", r.Page).Number("wait_ms", int64(r.WaitMs)).Text("version", r.Version).
		Optional("limit", r.Limit).Report(r.Seq)
	q.Limit = min(q.Limit, pageBytes/consume.MaxReplyBytes)
	return read(ctx, s, err, func(ctx context.Context, c *call) (*pb.ReportResponse, error) {
		c.response.setWriteDeadline(time.Now().Add(q.Wait+2*c.Config.Load().Limits.BodyTimeout), false)
		if q.Wait > 0 {
			c.answer.End()
		}
		report, err := c.Report(ctx, c.caller, q)
		return reportOf(&report), err
	})
}

func reportOf(report *wire.Report) *pb.ReportResponse {
	n := report.Counts
	r := &pb.ReportResponse{
		Subject: string(report.Subject), Time: report.Time, Version: report.Version, NextPage: textOf(report.NextPage),
		Counts: &pb.ReportCounts{Pending: uint32(n.Pending), Acked: uint32(n.Acked), Cancelled: uint32(n.Cancelled), Dead: uint32(n.Dead), Dropped: uint32(n.Dropped)},
	}
	for _, row := range report.Deliveries {
		r.Deliveries = append(r.Deliveries, &pb.ReportRow{
			Consumer: row.Consumer, State: pb.Outcome(slices.Index(outcomes, row.State)), InFlight: row.InFlight,
			Attempts: row.Attempts, Time: row.Time, Reply: string(row.Reply), Error: row.Error,
		})
	}
	return r
}
