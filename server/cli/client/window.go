package client

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// Watch shows the rows of a window, whole, and again whenever they or their total have changed.
// It reconnects and returns as [Client.Subscribe] does.
func (c *Client) Watch(ctx context.Context, sub Subscription, show func(Rows) error) error {
	return c.follow(ctx, &watcher{client: c, sub: sub, show: show})
}

// A watcher is the [receiver] of a window.
type watcher struct {
	client *Client
	sub    Subscription
	show   func(Rows) error
	shown  *Rows // nil before the first result

	// These start afresh with each connection.
	synced bool
	rows   []Message // of its last result
	fresh  []Message // that have come since
}

func (w *watcher) resume() Subscription {
	w.synced, w.rows, w.fresh = false, nil, nil
	return w.sub
}

func (w *watcher) receive(f frame) (synced bool, _ error) {
	switch f.Op {
	case "message":
		var m Message
		type fields Message
		if err := keepObject(f.raw, &m.JSON, (*fields)(&m), "op", "id", "type"); err != nil { // a row is as in a page
			return false, fmt.Errorf("read a row: %w", err)
		}
		w.fresh = append(w.fresh, m)
	case "window":
		return true, w.result(f)
	}
	return false, nil
}

func (w *watcher) result(f frame) (err error) {
	if w.rows, err = arrange(f.Rows, w.rows, w.fresh); err != nil {
		return err
	}
	w.fresh = nil
	if !w.synced {
		w.synced = true
		w.client.Notify(statusSynced)
	}
	if w.shown != nil && w.shown.Total == f.Total && slices.EqualFunc(w.shown.Messages, w.rows, sameMessage) {
		return nil
	}
	w.shown = &Rows{Total: f.Total, Offset: w.sub.offset(), Messages: w.rows}
	return w.show(*w.shown)
}

// arrange builds a result's rows. A run is a pair, for a stretch of the previous rows, or a number of fresh ones.
func arrange(runs []json.RawMessage, previous, fresh []Message) (rows []Message, _ error) {
	for _, run := range runs {
		var count uint32
		var stretch [2]uint32
		switch {
		case json.Unmarshal(run, &count) == nil && uint64(count) <= uint64(len(fresh)):
			rows, fresh = append(rows, fresh[:count]...), fresh[count:]
		case json.Unmarshal(run, &stretch) == nil && uint64(stretch[0])+uint64(stretch[1]) <= uint64(len(previous)):
			rows = append(rows, previous[stretch[0]:][:stretch[1]]...)
		default:
			return nil, fmt.Errorf("read a window: %.40s names rows that the server has not sent", run)
		}
	}
	return rows, nil
}

func sameMessage(a, b Message) bool {
	return string(a.JSON) == string(b.JSON)
}
