package session

import (
	"context"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wire"
)

// own makes the session the owner of those drafts that are ephemeral. Only the request that is running may call it.
func (s *Session) own(ctx context.Context, drafts []message.Draft) (err error) {
	for i := range drafts {
		if !drafts[i].Ephemeral {
			continue
		}
		if s.owner == nil {
			lost := func(cause error) { s.Dismiss(wire.CloseOverloaded, cause) }
			if s.owner, err = s.host.Gateway.Presence.AddOwner(ctx, s.registration.Since, s.host.Config.Load().Limits.EphemeralValues, lost); err != nil {
				return err
			}
		}
		drafts[i].Owner = &s.owner.Owner
	}
	return nil
}

// disown has the session's ephemeral values deleted, after the publishes that are still on their way.
func (s *Session) disown() {
	if s.owner != nil {
		s.Outbox.awaitAnswers()
		s.host.Gateway.Presence.EndOwner(s.owner)
		s.owner = nil
	}
}
