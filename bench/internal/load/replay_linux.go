package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// A Replay is a read of some of the subjects that a load has published to.
type Replay struct {
	Of       Batch
	Sent     []int  // by each publisher
	Cursor   string // from before the load
	Patterns []string
	Selects  func(number int) bool // whether the patterns select a subject
}

// Subscribe replays over a WebSocket, and verifies that each selected message came once and in order.
func (r Replay) Subscribe(ctx context.Context, addr string) error {
	request, err := json.Marshal(map[string]any{"op": "subscribe", "id": 1, "subjects": r.Patterns, "cursor": r.Cursor, "snapshot": "none"})
	if err != nil {
		return err
	}
	s, err := dialSocket(ctx, At(addr), new(net.Dialer))
	if err != nil {
		return err
	}
	defer s.close()
	defer context.AfterFunc(ctx, s.close)()
	if err := s.write(opText, request); err != nil {
		return err
	}
	c := r.check()
	err = s.read(func(payload []byte, _ time.Time) error { return Tidegate{}.read(payload, nil, c) })
	if !errors.Is(err, errLeft) {
		return fmt.Errorf("replay %s: %w", r.Patterns[0], err)
	}
	return c.verify()
}

// Get is [Replay.Subscribe] by pages of HTTP, for one pattern.
func (r Replay) Get(ctx context.Context, a *Admin) error {
	c := r.check()
	for cursor, more := r.Cursor, true; more; {
		var page struct {
			Cursor   string `json:"cursor"`
			More     bool   `json:"more"`
			Messages []struct {
				Data json.RawMessage `json:"data"`
			} `json:"messages"`
		}
		if err := a.call(ctx, http.MethodGet, "/v1/history"+r.Patterns[0]+"?limit=1000&cursor="+cursor, nil, &page); err != nil {
			return err
		}
		for _, m := range page.Messages {
			if err := c.deliver(m.Data); err != nil {
				return err
			}
		}
		cursor, more = page.Cursor, page.More
	}
	return c.verify()
}

// A replayCheck is a tally that passes over the messages that are not selected.
type replayCheck struct {
	Replay
	head  string
	tally tally
}

func (r Replay) check() *replayCheck {
	return &replayCheck{Replay: r, head: r.Of.head(), tally: make(tally, len(r.Sent))}
}

func (c *replayCheck) skipOthers() {
	for publisher, sent := range c.Sent {
		next := &c.tally[publisher]
		for *next < sent && !c.Selects(c.Of.SubjectNumber(Stamp{publisher, *next})) {
			*next++
		}
	}
}

func (c *replayCheck) deliver(text []byte) error {
	stamp, ok := parseStamp(text, c.head)
	if !ok {
		return fmt.Errorf("%#q does not end with the data as published", text)
	}
	c.skipOthers()
	return c.tally.add(stamp)
}

func (c *replayCheck) verify() error {
	c.skipOthers()
	return c.tally.verify(c.Sent)
}

func (c *replayCheck) hear(e event) error {
	if e == synced {
		return errLeft
	}
	return nil
}

func (c *replayCheck) reply(opcode, []byte) {}

func (c *replayCheck) dataBytes() int {
	return len(c.head) + stampSize
}
