// Package demo publishes a made-up fleet of delivery vans that drive through a
// made-up city, so that a new server has something to show.
package demo

import (
	"context"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Subjects covers the fleet, and leaves room for a visitor's own messages.
const Subjects subject.Pattern = "/demo/**"

const tick = 250 * time.Millisecond

// A Publisher publishes drafts as one batch.
type Publisher interface {
	Publish(ctx context.Context, drafts ...message.Draft) error
}

// Commands are the queues of the vans.
type Commands interface {
	// Obey passes the van's next command to act, if one has come, and answers it with the outcome.
	Obey(ctx context.Context, van string, act func(command string) (reply []byte, err error)) error
}

// Run obeys commands, if there are any to have, and publishes one batch a tick until ctx ends.
// While publishing fails, as on a full disk, the fleet stands still, so that its story has no holes.
func Run(ctx context.Context, to Publisher, commands Commands, log *slog.Logger) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	current, failing, deaf := newFleet(rand.Uint64()), false, false
	for range time.Minute / tick { // a new fleet is all on the road, with no event to tell
		current, _ = current.step()
	}
	for {
		next, reports := current.step()
		err := publish(ctx, to, reports)
		if err == nil {
			current = next
		} else if !failing && ctx.Err() == nil {
			log.Warn("the demo fleet waits until it can publish again", "error", err)
		}
		failing = err != nil

		if commands != nil && !failing {
			err := current.obey(ctx, commands)
			if err != nil && !deaf && ctx.Err() == nil {
				log.Warn("the demo fleet takes no commands until it can consume again", "error", err)
			}
			deaf = err != nil
		}

		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func publish(ctx context.Context, to Publisher, reports []report) error {
	var drafts []message.Draft
	add := func(name string, qos message.QoS, value any) error {
		data, err := json.Marshal(value)
		drafts = append(drafts, message.Draft{Subject: "/demo/fleet/" + name, QoS: qos, Data: data})
		return err
	}
	for _, r := range reports {
		if err := add(r.vehicle+"/position", message.Standard, r.position); err != nil {
			return err
		}
		if r.event == nil {
			continue
		}
		if err := add(r.vehicle+"/event", message.Guaranteed, r.event); err != nil {
			return err
		}
	}
	return to.Publish(ctx, drafts...)
}
