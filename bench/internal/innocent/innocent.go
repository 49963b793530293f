// Package innocent is a modest user of a server, who notes how it is treated.
//
// It publishes small guaranteed messages over HTTP and a WebSocket, and receives them. It visits now and
// then on a new connection, and it has a subscriber of standard messages that reads in bursts. It keeps
// its schedule whatever the server does, and repeats nothing that was refused.
package innocent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tidegate/tidegate/bench/internal/client"
)

// Permissions is the grant that the innocent needs.
const Permissions = `{"subscribe":["/t/innocent/**"],"publish":["/t/innocent/**"]}`

const (
	// Rate is how many timed messages it publishes in a second, half of them over HTTP.
	Rate = 100

	visitRate = 4
	// grace is how long it waits for what is still on its way when it stops.
	grace = 15 * time.Second
)

// An Innocent is connected and subscribed.
type Innocent struct {
	user    *client.User
	cancel  func() // closes the sockets
	readers sync.WaitGroup

	refusals, gaps client.Outcomes

	live, slow *feed
	visitor    *visitor
}

// Join prepares an innocent. The caller must close it.
func Join(ctx context.Context, user *client.User) (*Innocent, error) {
	in := &Innocent{user: user}
	ctx, in.cancel = context.WithCancel(ctx)
	var err error
	if in.visitor, err = newVisitor(ctx, user, &in.refusals, &in.gaps); err == nil {
		in.live, err = in.openFeed(ctx, liveFeed)
	}
	if err == nil {
		in.slow, err = in.openFeed(ctx, slowFeed)
	}
	if err != nil {
		in.Close()
		return nil, fmt.Errorf("join: %w", err)
	}
	return in, nil
}

// Run keeps the schedule until stop is closed.
func (in *Innocent) Run(ctx context.Context, stop <-chan struct{}) Result {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var work sync.WaitGroup
	every := func(rate int, do func(context.Context, time.Time)) {
		work.Go(func() {
			for due := time.Now(); ; due = due.Add(time.Second / time.Duration(rate)) {
				select {
				case <-stop:
					return
				case <-time.After(time.Until(due)):
					work.Go(func() { do(ctx, due) })
				}
			}
		})
	}
	every(Rate/2, in.live.post)
	every(Rate/2, in.live.send)
	every(slowRate, in.slow.send)
	every(visitRate, in.visitor.visit)

	<-stop
	defer time.AfterFunc(grace, func() { giveUp(); in.cancel() }).Stop()
	work.Wait()
	for ctx.Err() == nil && in.live.book.awaited()+in.slow.book.awaited() > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	in.Close()

	messages, missed := in.live.book.close(time.Now())
	_, skipped := in.slow.book.close(time.Now())
	visits, _ := in.visitor.book.close(time.Now())
	for outcome, n := range map[string]int{"guaranteed message missed": missed, "standard message missed": skipped} {
		if n > 0 {
			in.gaps.Add(outcome, n)
		}
	}
	return Result{
		Messages: messages, Visits: visits,
		Refusals: Count{in.refusals.Total(), in.refusals.String()},
		Gaps:     Count{in.gaps.Total(), in.gaps.String()},
	}
}

// Close closes the sockets, and waits for their readers.
func (in *Innocent) Close() {
	in.cancel()
	in.readers.Wait()
}
