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
	return s.propose(ctx, 0, drafts, reply, func(caller *grant.Caller, alone bool, done func(entry.Outcome)) error {
		return s.host.Gateway.Publisher.PublishAsync(ctx, caller, drafts, alone, done)
	})
}

// Settle is [Session.Publish] for a worker's verdict, and the drafts that go with it.
func (s *Session) Settle(ctx context.Context, verdict consume.Answer, drafts []message.Draft, reply Reply) error {
	return s.propose(ctx, 1, drafts, reply, func(caller *grant.Caller, alone bool, done func(entry.Outcome)) error {
		return s.host.Gateway.Consumers.Settle(ctx, caller, verdict, drafts, alone, done)
	})
}

// A submitter hands a request to the journal. Alone says that it may go as urgent, since it could then pass none of the session's own.
type submitter func(caller *grant.Caller, alone bool, done func(entry.Outcome)) error

func (s *Session) propose(ctx context.Context, verdicts int, drafts []message.Draft, reply Reply, submit submitter) error {
	owed, alone := s.Outbox.expect(verdicts, len(drafts)) // first, so that a drain either waits for this or is seen below
	answer := func(frames []byte) {
		s.Outbox.answer(owed, frames)
		s.closeIfDrained()
	}

	caller, ending := s.Caller(), s.host.Ending()
	if ending != nil {
		answer(reply(entry.Outcome{Err: ending.Cause}))
		return nil
	}
	err := s.host.Limits.AllowPublish(caller.Payer(), len(drafts))
	if err == nil {
		err = s.own(ctx, drafts)
	}
	if err == nil {
		err = submit(caller, alone, func(outcome entry.Outcome) { answer(reply(outcome)) })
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
