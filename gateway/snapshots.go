package gateway

import (
	"cmp"
	"context"

	"github.com/tidegate/tidegate/gateway/view"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/snapshot"
)

// Snapshots returns a page of snapshots, none older than its cursor.
func (r *Reader) Snapshots(ctx context.Context, caller *grant.Caller, q wire.SnapshotQuery) (wire.SnapshotPage, error) {
	if err := r.rights.MayRead(ctx, caller, q.Patterns); err != nil {
		return wire.SnapshotPage{}, err
	}
	state := r.hub.State()
	read := r.walkSnapshots
	if q.Ranked {
		read = r.rankSnapshots
	}
	page, err := read(ctx, caller.Payer(), q, &listing{limit: q.Limit, room: cmp.Or(q.MaxBytes, listingBytes)})
	page.Cursor = message.Cursor{Epoch: state.Epoch(), Seq: state.Head}
	return page, err
}

// walkSnapshots reads only those of the page, which the store has in the order of their subjects.
func (r *Reader) walkSnapshots(ctx context.Context, payer fair.Payer, q wire.SnapshotQuery, list *listing) (page wire.SnapshotPage, _ error) {
	for after, done := subject.Subject(q.After), false; !done; {
		err := r.usage.Scan(ctx, payer, func() error {
			after, done = r.hub.WalkSomeSnapshots(q.Patterns, after, func(v *snapshot.Version) bool { return list.add(v.Keep()) })
			return nil
		})
		if err != nil {
			return page, err
		}
	}
	page.Messages = list.messages
	if list.more {
		page.NextPage = q.PageAfter(string(list.messages[len(list.messages)-1].Subject))
	}
	return page, nil
}

func (r *Reader) rankSnapshots(ctx context.Context, payer fair.Payer, q wire.SnapshotQuery, list *listing) (page wire.SnapshotPage, _ error) {
	wanted := view.PageQuery{Patterns: q.Patterns, Where: q.Where, Order: q.Order, After: q.After, Limit: q.Limit}
	if q.After == "" {
		wanted.Offset = q.Offset
	}
	found, err := r.views.Page(ctx, payer, wanted)
	if err != nil {
		return page, err
	}
	var last string
	for _, row := range found.Rows {
		if !list.add(row.Encoded) {
			break
		}
		last = row.Key
	}
	page.Messages, page.Total = list.messages, &found.Total
	if list.more || found.More {
		page.NextPage = q.PageAfter(last)
	}
	return page, nil
}
