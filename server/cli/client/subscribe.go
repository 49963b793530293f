package client

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Subscription holds the options of a subscribe frame.
type Subscription struct {
	Patterns   []subject.Pattern `json:"subjects"`
	Cursor     string            `json:"cursor,omitempty"`
	Last       int               `json:"last,omitempty"`
	Snapshot   string            `json:"snapshot,omitempty"`
	ConflateMS int64             `json:"conflate_ms,omitempty"`
	Query
}

// Subscribe shows each message of sub once, reconnecting for as long as it takes.
// It returns when ctx ends, show fails, or the server refuses for good.
func (c *Client) Subscribe(ctx context.Context, sub Subscription, show func(Message) error) error {
	return c.follow(ctx, &subscriber{client: c, sub: sub, show: show})
}

// A subscriber is the [receiver] of a stream of messages.
type subscriber struct {
	client *Client
	sub    Subscription // with the latest cursor
	show   func(Message) error
	view   view
}

const statusSynced = "synced; waiting for updates"

func (s *subscriber) resume() Subscription {
	return s.sub
}

func (s *subscriber) receive(f frame) (synced bool, _ error) {
	if err := s.handle(f); err != nil {
		return false, err
	}
	if f.Cursor != "" {
		s.sub.Cursor, s.sub.Last = f.Cursor, 0
	}
	return f.Op == "synced", nil
}

func (s *subscriber) handle(f frame) error {
	switch f.Op {
	case "message":
		var m Message
		if err := json.Unmarshal(f.raw, &m); err != nil {
			return fmt.Errorf("read a message: %w", err)
		}
		if s.sub.Snapshot == "none" || s.view.admit(m) {
			return s.show(m)
		}
	case "subscribed":
		s.view.begin()
	case "behind":
		s.view.begin()
		s.client.Notify("behind: the output is read too slowly, so standard messages may be skipped")
	case "resync":
		s.view.begin()
		s.client.Notify(fmt.Sprintf("resync (%s): %s; messages may be missing", f.Reason, resyncCauses[fault.Code(f.Reason)]))
	case "synced":
		if f.Full {
			s.sweep()
		}
		s.client.Notify(statusSynced)
	}
	return nil
}

// sweep names the subjects that a full catch-up has left out.
func (s *subscriber) sweep() {
	gone := " no longer has a snapshot"
	if s.sub.Where != nil {
		gone += " that matches"
	}
	for _, name := range s.view.sweep() {
		s.client.Notify(name + gone)
	}
}

var resyncCauses = map[fault.Code]string{
	fault.HistoryTrimmed: "retention has removed part of what was missed",
	fault.UnknownCursor:  "the cursor is not from this server's history",
	fault.NoHistory:      "this server keeps no history",
}
