package main

import (
	"context"
	"net/http"
	"sync"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// queueFrames is how far a subscriber may lag before publishers wait for it.
const queueFrames = 256

type conn struct {
	ws    *websocket.Conn
	queue chan []byte
}

func (h *hub) serveSocket(w http.ResponseWriter, r *http.Request) {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	c := &conn{ws: ws, queue: make(chan []byte, queueFrames)}
	var writer sync.WaitGroup
	writer.Go(c.write)

	subjects := c.read(h)

	_ = ws.CloseNow() // The connection is over either way.
	for id, subject := range subjects {
		h.unsubscribe(subject, subscription{c, id})
	}
	close(c.queue)
	writer.Wait()
}

// read serves requests until the connection ends or one is not understood. It
// returns the subjects of the subscriptions that remain, by id.
func (c *conn) read(h *hub) map[int64]string {
	subjects := make(map[int64]string)
	for {
		var req control
		if err := wsjson.Read(context.Background(), c.ws, &req); err != nil {
			return subjects
		}
		subject, known := subjects[req.ID]
		switch {
		case req.Op == "subscribe" && !known:
			subjects[req.ID] = req.Subject
			c.send(encode(control{Op: "subscribed", ID: req.ID}))
			h.subscribe(req.Subject, subscription{c, req.ID})
			c.send(encode(control{Op: "synced", ID: req.ID}))
		case req.Op == "unsubscribe" && known:
			delete(subjects, req.ID)
			h.unsubscribe(subject, subscription{c, req.ID})
			c.send(encode(control{Op: "unsubscribed", ID: req.ID}))
		default:
			return subjects
		}
	}
}

// send waits for room in the queue; it never drops a frame.
func (c *conn) send(frame []byte) {
	c.queue <- frame
}

// write drains the queue until it is closed, even after an error, so that no
// publisher waits for a dead connection.
func (c *conn) write() {
	for frame := range c.queue {
		// A context that cannot be cancelled is the library's cheapest way to write.
		if err := c.ws.Write(context.Background(), websocket.MessageText, frame); err != nil {
			_ = c.ws.CloseNow() // Ends the reader, which cleans up.
		}
	}
}
