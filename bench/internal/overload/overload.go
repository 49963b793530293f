// Package overload offers a server more guaranteed messages than it can take, and checks what it kept.
package overload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/client"
	"github.com/tidegate/tidegate/bench/internal/load"
)

const (
	// Permissions is the grant that each user needs.
	Permissions = `{"subscribe":["` + pattern + `"],"publish":["` + pattern + `"]}`
	// BatchSize is the number of messages in a request.
	BatchSize = 1000
	// MaxRequests is how many may be unanswered, each on a connection of its own.
	MaxRequests = 8000

	pattern = "/load/*"
)

// An outcome is what a publisher knows of a batch.
type outcome byte

const (
	unknown outcome = iota
	acknowledged
	refused
)

// A Load sends numbered batches, from its users in turn.
//
// Only a batch's first message has the batch's number, and the others have their place in it.
// So all batches share nearly all their bytes, which lets the load outrun the server.
type Load struct {
	Outcomes client.Outcomes // of the batches that were offered

	users []*client.User
	rest  []byte // a batch without its first message

	mu      sync.Mutex
	batches []outcome
}

// New returns a load that has sent nothing.
func New(users []*client.User) *Load {
	l := &Load{users: users}
	for i := 1; i < BatchSize; i++ {
		l.rest = appendMessage(l.rest, load.Stamp{Counter: i})
	}
	return l
}

func appendMessage(b []byte, s load.Stamp) []byte {
	return fmt.Appendf(b, `{"subject":"/load/%d","data":%s}`+"\n", s.Counter, s.Data())
}

// Capacity returns the messages a second that the server takes from publishers who wait for their answers.
func (l *Load) Capacity(ctx context.Context, publishers int, duration time.Duration) (float64, error) {
	start, before := time.Now(), l.Acknowledged()
	var all errgroup.Group
	for range publishers {
		all.Go(func() (err error) {
			for err == nil && time.Since(start) < duration {
				err = l.publish(ctx)
			}
			return err
		})
	}
	err := all.Wait()
	return float64(l.Acknowledged()-before) / time.Since(start).Seconds(), err
}

// Offer sends so many messages a second, whatever the answers are, and then waits for those.
// It leaves out a batch that is due while [MaxRequests] are unanswered, and returns how many messages it did send.
func (l *Load) Offer(ctx context.Context, rate float64, duration time.Duration) (offered int) {
	var all errgroup.Group
	all.SetLimit(MaxRequests)
	send := func() error {
		if err := l.publish(ctx); err != nil {
			l.Outcomes.Fail(err)
		} else {
			l.Outcomes.Add("acknowledged", 1)
		}
		return nil
	}
	start, interval := time.Now(), time.Duration(BatchSize/rate*float64(time.Second))
	for due := start; ctx.Err() == nil && time.Since(start) < duration; due = due.Add(interval) {
		time.Sleep(time.Until(due))
		if all.TryGo(send) {
			offered += BatchSize
		}
	}
	_ = all.Wait() // None fails.
	return offered
}

// Acknowledged returns how many messages the server has acknowledged.
func (l *Load) Acknowledged() (messages int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.batches {
		if o == acknowledged {
			messages += BatchSize
		}
	}
	return messages
}

func (l *Load) publish(ctx context.Context) error {
	l.mu.Lock()
	number := len(l.batches)
	l.batches = append(l.batches, unknown)
	l.mu.Unlock()

	err := l.users[number%len(l.users)].Publish(ctx, appendMessage(nil, load.Stamp{Publisher: number}), l.rest)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.batches[number] = acknowledged
	} else if refusal, ok := errors.AsType[client.Refusal](err); ok && refusal.Code != "unavailable" {
		l.batches[number] = refused
	}
	return err
}
