package gateway

import (
	"context"
	"errors"
	"slices"

	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// askRights returns the caller as one who may also publish the drafts that its token does not cover,
// if the back end allows them. That is one question for them all, so a refusal of several subjects has no index.
func (p *Publisher) askRights(ctx context.Context, caller *grant.Caller, drafts []message.Draft) (*grant.Caller, error) {
	if caller.Claims == nil {
		return caller, nil
	}
	var wanted []subject.Pattern
	var wantedBy []int
	for i := range drafts {
		name, err := subject.Parse(drafts[i].Subject)
		if err != nil {
			return nil, fault.AtIndex(i, fault.Errorf(fault.BadSubject, "%v", err))
		}
		for _, pattern := range append([]subject.Pattern{subject.Pattern(name)}, drafts[i].Supersedes...) {
			if rights.Publishable(caller, pattern) {
				wanted, wantedBy = append(wanted, pattern), append(wantedBy, i)
			}
		}
	}
	if len(wanted) == 0 {
		return caller, nil
	}
	allowed, err := p.rights.ForPublish(ctx, caller, subject.NewSet(wanted...))
	if refusal, ok := errors.AsType[*rights.Refusal](err); ok && len(refusal.Subjects) == 1 {
		err = fault.AtIndex(wantedBy[slices.Index(wanted, refusal.Subjects[0])], err)
	}
	if err != nil {
		return nil, err
	}
	return allowed, p.revocations.Revoked(caller) // as it may have been while the back end was asked
}
