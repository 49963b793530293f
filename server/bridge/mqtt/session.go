package mqtt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/tidegate/tidegate/server/bridge"
)

// A broker cannot be asked what a session subscribes to, so a mark for each subscription
// remembers it: its partition is this and the filter, and its Next is a stage.
const markPrefix = "subscription "

// The stages of a subscription.
const (
	absent = iota
	asked  // the session may have it
	seeded // the session has it, and its retained messages have been asked for
)

// The values of MQTT's Retain Handling.
const (
	sendRetained = 0
	skipRetained = 2
)

// requestID serves every request, since each is answered before the next.
const requestID = 1

// stagesOf returns the stage of each subscription that the session may have.
func stagesOf(marks map[string]bridge.Mark) map[string]uint64 {
	stages := map[string]uint64{}
	for partition, mark := range marks {
		if name, ok := strings.CutPrefix(partition, markPrefix); ok && mark.Next != absent {
			stages[name] = mark.Next
		}
	}
	return stages
}

// settleSession leaves the session with just the subscriptions that the filters need. It stores what arrives meanwhile.
func (s *source) settleSession(ctx context.Context) error {
	stages, wanted := stagesOf(s.intake.Marks()), subscriptions(s.filters)
	if err := s.intake.Store(ctx, s.reconcile(stages, wanted)); err != nil {
		return err
	}

	// Retained messages wait until no subscription is refused, or each retry would repeat them.
	for _, name := range wanted {
		if err := s.subscribe(ctx, name, skipRetained); err != nil {
			return err
		}
	}
	var done []bridge.Record
	for _, name := range slices.Sorted(maps.Keys(stages)) {
		var err error
		if !slices.Contains(wanted, name) {
			done, err = append(done, markOf(name, absent)), s.unsubscribe(ctx, name)
		} else if stages[name] == asked {
			done, err = append(done, markOf(name, seeded)), s.seed(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return s.intake.Store(ctx, done)
}

// reconcile updates stages for a session that is about to subscribe to wanted.
// It returns the records that store this, and that report the loss of the session before.
func (s *source) reconcile(stages map[string]uint64, wanted []string) (records []bridge.Record) {
	if !s.link.resumed {
		if slices.Contains(slices.Collect(maps.Values(stages)), seeded) {
			records = append(records, bridge.Record{
				Origin:  s.id,
				Problem: "the broker has lost the session, and with it whatever was published while the bridge was away",
			})
		}
		for name := range stages {
			records = append(records, markOf(name, absent))
		}
		clear(stages)
	}
	for _, name := range wanted {
		if stages[name] == absent {
			stages[name], records = asked, append(records, markOf(name, asked))
		}
	}
	return records
}

func markOf(name string, stage uint64) bridge.Record {
	return bridge.Record{Partition: markPrefix + name, Mark: bridge.Mark{Next: stage}}
}

// subscribe asks for QoS 1. QoS 2 would rule out repeats only if each packet id were stored
// with its message, and even then not once the broker went back to an older save of the session.
func (s *source) subscribe(ctx context.Context, name string, retained byte) error {
	answer, err := s.ask(ctx, &packets.Subscribe{
		PacketID: requestID, Properties: &packets.Properties{},
		Subscriptions: []packets.SubOptions{{Topic: name, QoS: 1, RetainAsPublished: true, RetainHandling: retained}},
	})
	if err == nil {
		err = refusal(answer)
	}
	if err != nil {
		return fmt.Errorf("subscribe to %.200q: %w", name, err)
	}
	return nil
}

// seed stores the retained messages of a subscription. It waits for them, so that those of the next one have the broker's whole window.
func (s *source) seed(ctx context.Context, name string) error {
	if err := s.subscribe(ctx, name, sendRetained); err != nil {
		return err
	}
	_, err := s.flush(ctx)
	return err
}

// flush stores what the broker has sent so far, and returns how many messages that was.
// It waits for the answer to a request that changes nothing.
func (s *source) flush(ctx context.Context) (int, error) {
	before := s.stored
	err := s.unsubscribe(ctx, "tidegate/never-subscribed")
	return s.stored - before, err
}

// unsubscribe bears a refusal, since what no filter matches is dropped anyway.
func (s *source) unsubscribe(ctx context.Context, name string) error {
	_, err := s.ask(ctx, &packets.Unsubscribe{PacketID: requestID, Properties: &packets.Properties{}, Topics: []string{name}})
	return err
}

// ask stores messages until the request is answered. It asks again on each new connection,
// which it also makes if the broker has long gone on without answering.
func (s *source) ask(ctx context.Context, request packets.Packet) (answer packets.Packet, err error) {
	var askedOn *link
	var askedAt time.Time
	for err == nil && answer == nil {
		switch {
		case s.link != askedOn:
			askedOn, askedAt, err = s.link, time.Now(), s.link.send(request)
		case s.heard.Sub(askedAt) > keepAlive*time.Second:
			err = s.reconnect(ctx)
		default:
			answer, err = s.storeNext(ctx)
		}
	}
	return answer, err
}

func refusal(answer packets.Packet) error {
	switch a, ok := answer.(*packets.Suback); {
	case !ok || len(a.Reasons) != 1:
		return errors.New("the broker's answer does not fit")
	case a.Reasons[0] >= firstRefusal:
		return fmt.Errorf("the broker refused: %s", reason(a.Reasons[0]))
	}
	return nil
}
