//go:build linux

package main

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/orders"
)

// An orderFeed publishes a table of orders and its changes, one batch at a time.
type orderFeed struct {
	table *orders.Table
	admin *load.Admin
	qos   string
	batch []byte
}

// add puts a row, as it is now, in the next batch.
func (f *orderFeed) add(id int) {
	f.batch = f.table.AppendMessage(f.batch, id, f.qos)
}

func (f *orderFeed) send(ctx context.Context) error {
	err := f.admin.PublishBatch(ctx, f.batch)
	f.batch = f.batch[:0]
	return err
}

const maxFeedRows = 1000 // in a batch

// fill publishes every row.
func (f *orderFeed) fill(ctx context.Context) error {
	for id := range f.table.Len() {
		f.add(id)
		if (id+1)%maxFeedRows == 0 || id+1 == f.table.Len() {
			if err := f.send(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// A changeRate spaces the changes to a table evenly.
type changeRate struct {
	perSecond int
	start     time.Time
}

// due returns when the change that makes a revision is.
func (r changeRate) due(revision int) time.Time {
	return r.start.Add(time.Duration(revision) * time.Second / time.Duration(r.perSecond))
}

// change publishes the table's first changes for as long as more reports true, and returns their number.
// Every few milliseconds, or as soon after as the last batch is answered, it sends those that have become due.
func (f *orderFeed) change(ctx context.Context, rate changeRate, more func() bool) (sent int, _ error) {
	const interval = 5 * time.Millisecond
	for more() {
		began := time.Now()
		for n := 0; n < maxFeedRows && !rate.due(sent+1).After(began); n++ {
			f.add(f.table.Change())
			sent++
		}
		if len(f.batch) > 0 {
			if err := f.send(ctx); err != nil {
				return sent, err
			}
		}
		if err := sleep(ctx, interval-time.Since(began)); err != nil {
			return sent, err
		}
	}
	return sent, nil
}
