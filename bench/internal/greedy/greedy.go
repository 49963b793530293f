// Package greedy is one user who takes all that a server will give, within a narrow grant.
// Each way of doing so is a [Case]. It ignores retry_after_ms, and comes back when it is cut off.
package greedy

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidegate/tidegate/bench/internal/client"
)

const (
	// Permissions is the greedy user's grant.
	Permissions = `{"subscribe":["/t/greedy/**"],"publish":["/t/greedy/**"],"consume":["greedy"]}`

	// Consumer is the name of the consumer that an admin must create with ConsumerSettings, for the cases that need it.
	Consumer = "greedy"
	// ConsumerSettings let a message be nacked again and again.
	ConsumerSettings = `{"subject":"/t/greedy/jobs/*","max_attempts":1000,"max_in_flight":1000,"backoff":{"initial_ms":1,"max_ms":1}}`

	// retryPause keeps a connection that fails at once from spinning on a core that the server needs.
	retryPause = 10 * time.Millisecond
)

// A Case is one way of being greedy.
type Case struct {
	Summary      string
	Connections  int
	UsesConsumer bool

	// prepare stores what the case needs, and returns what each connection does.
	prepare func(context.Context, *Greedy) (act, error)
}

// An act is the work of the connection with the given number. It is repeated whenever it returns.
type act func(ctx context.Context, number int) error

// A Greedy is ready to run its case.
type Greedy struct {
	Outcomes client.Outcomes // what it achieved or was told

	user        *client.User
	connections int
	act         act
}

// Prepare does what a case needs beforehand, politely.
func (c Case) Prepare(ctx context.Context, user *client.User) (g *Greedy, err error) {
	g = &Greedy{user: user, connections: c.Connections}
	g.act, err = c.prepare(ctx, g)
	return g, err
}

// Run is greedy until ctx ends.
func (g *Greedy) Run(ctx context.Context) {
	var all sync.WaitGroup
	for number := range g.connections {
		all.Go(func() {
			for ctx.Err() == nil {
				if err := g.act(ctx, number); err != nil && ctx.Err() == nil {
					g.Outcomes.Fail(err)
					time.Sleep(retryPause)
				}
			}
		})
	}
	all.Wait()
}

// store publishes a batch, and waits if it is asked to.
func (g *Greedy) store(ctx context.Context, batch []byte) error {
	for {
		err := g.user.Publish(ctx, batch)
		if refusal, _ := errors.AsType[client.Refusal](err); refusal.Code != "rate_limited" && refusal.Code != "overloaded" {
			return err
		}
		time.Sleep(10 * retryPause)
	}
}

// flood sends frames on a new socket as fast as it takes them, and meanwhile passes on those that come,
// until the socket fails. It counts the refusals itself.
func (g *Greedy) flood(ctx context.Context, next func(n int) []byte, hear func(client.Frame)) error {
	s, err := g.user.Connect(ctx, 0)
	if err != nil {
		return err
	}
	var sender sync.WaitGroup
	defer sender.Wait()
	defer s.Close()
	sender.Go(func() {
		for n := 0; s.Send(next(n)) == nil; {
			n++
		}
	})
	for {
		frame, err := s.Read()
		switch {
		case err != nil:
			return err
		case frame.Op() == "error":
			g.Outcomes.Fail(frame.Refusal())
		default:
			hear(frame)
		}
	}
}
