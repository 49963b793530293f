package session

import (
	"context"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server/recent"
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

// Ack is [Session.Settle] for [entry.Acks].
func (s *Session) Ack(ctx context.Context, receipts []consume.Receipt, reply Reply) error {
	return s.propose(ctx, len(receipts), nil, reply, func(caller *grant.Caller, alone bool, done func(entry.Outcome)) error {
		return s.host.Gateway.Consumers.Ack(ctx, caller, receipts, alone, done)
	})
}

// A Submitter hands a request to the journal. Alone says that it may go as urgent, since it could then pass none of the session's own.
type Submitter func(caller *grant.Caller, alone bool, done func(entry.Outcome)) error

func (s *Session) propose(ctx context.Context, verdicts int, drafts []message.Draft, reply Reply, submit Submitter) error {
	owed, alone := s.Outbox.expect(verdicts, len(drafts)) // first, so that a drain either waits for this or is seen below
	caller, ending := s.Caller(), s.host.Ending()
	if ending != nil {
		s.answer(owed, reply(entry.Outcome{Err: ending.Cause}))
		return nil
	}
	err := s.host.Limits.AllowPublish(caller.Payer(), len(drafts))
	if err == nil {
		err = s.own(ctx, drafts)
	}
	if err == nil {
		err = submit(caller, alone, func(outcome entry.Outcome) {
			if outcome.Err != nil {
				s.NoteRefusal(attemptAt(verdicts, drafts, outcome.Err), outcome.Err)
			}
			s.answer(owed, reply(outcome))
		})
	}
	switch {
	case err != nil && ctx.Err() != nil:
		s.answer(owed, nil)
		return ctx.Err()
	case err != nil:
		s.NoteRefusal(attemptAt(verdicts, drafts, err), err)
		s.answer(owed, reply(entry.Outcome{Err: err}))
	}
	return nil
}

func attemptAt(verdicts int, drafts []message.Draft, refusal error) recent.Attempt {
	attempt := recent.Publishing(drafts, refusal)
	if verdicts > 0 {
		attempt.Action = recent.Settle
	}
	return attempt
}

// Submit is for a listener that has entries of its own, or its own way with a refusal. The given numbers of verdicts and
// messages count as unanswered until the reply is queued. If Submit returns an error, nothing has happened and no reply
// follows. It applies no rate.
func (s *Session) Submit(verdicts, messages int, reply Reply, submit Submitter) (err error) {
	owed, alone := s.Outbox.expect(verdicts, messages)
	ending := s.host.Ending()
	if ending != nil {
		err = ending.Cause
	} else {
		err = submit(s.Caller(), alone, func(outcome entry.Outcome) { s.answer(owed, reply(outcome)) })
	}
	if err != nil {
		s.answer(owed, nil)
	}
	return err
}

// AwaitAnswers returns once all that the session has handed to the journal has its reply queued.
func (s *Session) AwaitAnswers() {
	s.Outbox.awaitAnswers()
}

func (s *Session) answer(owed pending, frames []byte) {
	s.Outbox.answer(owed, frames)
	s.closeIfDrained()
}
