package client

import (
	"context"
	"errors"

	"github.com/tidegate/tidegate/internal/wait"
)

// A receiver is the part of a subscription that outlives its connections.
type receiver interface {
	// resume returns what to ask of a new connection.
	resume() Subscription
	// receive takes a frame, and reports whether that has ended a catch-up.
	receive(frame) (synced bool, _ error)
}

// follow feeds r, reconnecting for as long as it takes.
// It returns when ctx ends, r fails, or the server refuses for good.
func (c *Client) follow(ctx context.Context, r receiver) error {
	var pauses backoff
	var lastOutage string
	for {
		synced, err := c.followOnce(ctx, r)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		outage, ok := errors.AsType[*OutageError](err)
		if !ok {
			return err
		}
		if synced { // a handshake is not enough, since a server may accept and close at once
			pauses, lastOutage = backoff{}, ""
		}
		status := err.Error() + "; reconnecting"
		if status != lastOutage {
			lastOutage = status
			c.Notify(status)
		}
		if !wait.Sleep(ctx, pauses.next(outage.wait)) {
			return ctx.Err()
		}
	}
}

// followOnce runs one connection to its end, and reports whether it ever caught up.
func (c *Client) followOnce(ctx context.Context, r receiver) (synced bool, _ error) {
	socket, err := c.dial(ctx)
	if err != nil {
		return false, err
	}
	defer socket.close()

	// Waiting for connected keeps a failed write from hiding why a token was refused.
	if _, err := socket.read(ctx); err != nil {
		return false, err
	}
	request := struct {
		Op string `json:"op"`
		ID int    `json:"id"`
		Subscription
	}{"subscribe", 1, r.resume()}
	if err := socket.write(ctx, request); err != nil {
		return false, err
	}
	for {
		f, err := socket.read(ctx)
		if err != nil {
			return synced, err
		}
		ended, err := r.receive(f)
		if err != nil {
			return synced, err
		}
		synced = synced || ended
	}
}
