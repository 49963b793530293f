package session

import (
	"context"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
)

// A Reply makes the frames that answer an outcome, if any do. It must not block.
type Reply func(entry.Outcome) []byte

// Publish hands drafts to the journal and returns, so that a client's requests share syncs. The reply is sent later.
// If ctx ends while the journal has no room, Publish returns that error, and nothing has happened.
func (s *Session) Publish(ctx context.Context, drafts []message.Draft, reply Reply) error {
	alone := s.Outbox.answered()
	return s.propose(ctx, 0, len(drafts), reply, func(caller *grant.Caller, done func(entry.Outcome)) error {
		return s.host.Gateway.Publisher.PublishAsync(ctx, caller, drafts, alone, done)
	})
}

// Settle is [Session.Publish] for a worker's verdict, and the drafts that go with it.
func (s *Session) Settle(ctx context.Context, verdict consume.Answer, drafts []message.Draft, reply Reply) error {
	return s.propose(ctx, 1, len(drafts), reply, func(caller *grant.Caller, done func(entry.Outcome)) error {
		return s.host.Gateway.Consumers.Settle(ctx, caller, verdict, drafts, done)
	})
}

func (s *Session) propose(ctx context.Context, verdicts, messages int, reply Reply, submit func(*grant.Caller, func(entry.Outcome)) error) error {
	answer := func(frames []byte) {
		s.Outbox.expect(-verdicts-messages, frames)
		s.closeIfDrained()
	}
	s.Outbox.expect(verdicts+messages, nil) // first, so that a drain either waits for this or is seen below

	caller, ending := s.Caller(), s.host.Ending()
	if ending != nil {
		answer(reply(entry.Outcome{Err: ending.Cause}))
		return nil
	}
	err := s.host.AllowPublish(caller, s.registration.Address, messages)
	if err == nil {
		err = submit(caller, func(outcome entry.Outcome) { answer(reply(outcome)) })
	}
	switch {
	case err != nil && ctx.Err() != nil:
		answer(nil)
		return ctx.Err()
	case err != nil:
		answer(reply(entry.Outcome{Err: err}))
	}
	return nil
}
