package gateway

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

// mayPublish returns an error unless the caller's grant covers a subject, or that is the
// reply_to of a request which the caller may receive.
func (p *Publisher) mayPublish(ctx context.Context, caller *grant.Caller, name subject.Subject) error {
	refusal := caller.MayPublish(name)
	if refusal == nil || caller.Anonymous() || !grant.InInbox(name) {
		return refusal
	}
	if asked, err := p.store.Asked(name, p.receivable(caller)); asked || err != nil {
		return err
	}
	// The request may have reached the caller through a node that is further ahead.
	if err := p.journal.Sync(ctx); err != nil {
		return err
	}
	if asked, err := p.store.Asked(name, p.receivable(caller)); asked || err != nil {
		return err
	}
	if received, err := p.mayHaveReceived(ctx, caller, name); received || err != nil {
		return err
	}
	return fault.Errorf(fault.Forbidden,
		"%q is not the reply_to of a request that this token may subscribe to or consume; answer such a request, or cover the inbox in permissions.publish", name)
}

// mayHaveReceived reports whether the back end lets the caller receive a request with the given reply_to.
func (p *Publisher) mayHaveReceived(ctx context.Context, caller *grant.Caller, replyTo subject.Subject) (bool, error) {
	const maxSubjects = 16 // each may cost a question
	if caller.Claims == nil {
		return false, nil
	}
	names, err := p.store.AskedOn(replyTo, maxSubjects)
	if err != nil {
		return false, err
	}
	return p.rights.MayReceive(ctx, caller, names)
}

// receivable returns patterns for all that can be sent to a caller who has a token and is no admin.
func (p *Publisher) receivable(caller *grant.Caller) []subject.Pattern {
	patterns := slices.DeleteFunc(slices.Clone(caller.Grant.Subscribe), func(granted subject.Pattern) bool { return grant.InInbox(subject.Subject(granted)) })
	for _, name := range caller.Grant.Consume {
		if id, c := p.directory.Find(name); id != 0 {
			patterns = append(patterns, c.Patterns()...)
		}
	}
	return append(patterns, subject.Pattern(caller.Inbox()+"/**"))
}
