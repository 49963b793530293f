package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wait"
)

// A Subscription holds the options of a subscribe frame.
type Subscription struct {
	Patterns   []subject.Pattern `json:"subjects"`
	Cursor     string            `json:"cursor,omitempty"`
	Last       int               `json:"last,omitempty"`
	Snapshot   string            `json:"snapshot,omitempty"`
	ConflateMS int64             `json:"conflate_ms,omitempty"`
}

// Subscribe shows each message of sub once, reconnecting for as long as it takes.
// It returns when ctx ends, show fails, or the server refuses for good.
func (c *Client) Subscribe(ctx context.Context, sub Subscription, show func(Message) error) error {
	s := subscriber{client: c, sub: sub, show: show}
	for {
		err := s.follow(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		outage, ok := errors.AsType[*OutageError](err)
		if !ok {
			return err
		}
		status := err.Error() + "; reconnecting"
		if status != s.lastOutage {
			s.lastOutage = status
			c.Notify(status)
		}
		if !wait.Sleep(ctx, s.pauses.next(outage.wait)) {
			return ctx.Err()
		}
	}
}

// A subscriber is what outlives a connection.
type subscriber struct {
	client *Client
	sub    Subscription // with the latest cursor
	show   func(Message) error
	view   view

	// Both start afresh at synced, not at a handshake: a server may accept and close at once.
	pauses     backoff
	lastOutage string
}

// follow runs one connection to its end.
func (s *subscriber) follow(ctx context.Context) error {
	socket, err := s.client.dial(ctx)
	if err != nil {
		return err
	}
	defer socket.close()

	// Waiting for connected keeps a failed write from hiding why a token was refused.
	if _, err := socket.read(ctx); err != nil {
		return err
	}
	request := struct {
		Op string `json:"op"`
		ID int    `json:"id"`
		Subscription
	}{"subscribe", 1, s.sub}
	if err := socket.write(ctx, request); err != nil {
		return err
	}
	for {
		f, err := socket.read(ctx)
		if err != nil {
			return err
		}
		if err := s.handle(f); err != nil {
			return err
		}
		if f.Cursor != "" {
			s.sub.Cursor, s.sub.Last = f.Cursor, 0
		}
	}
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
			for _, name := range s.view.sweep() {
				s.client.Notify(name + " no longer has a snapshot")
			}
		}
		s.pauses, s.lastOutage = backoff{}, ""
		s.client.Notify("synced; waiting for updates")
	}
	return nil
}

var resyncCauses = map[fault.Code]string{
	fault.HistoryTrimmed: "retention has removed part of what was missed",
	fault.UnknownCursor:  "the cursor is not from this server's history",
	fault.NoHistory:      "this server keeps no history",
}
