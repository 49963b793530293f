package mqtt

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/server/bridge"
)

// A source's default client id ends in a random suffix, which is the Stream of this mark. So it lasts as long as the
// store, is the same on all nodes of a cluster, and is nobody else's. The mark's Next says which session is in use.
const identityMark = "identity"

const (
	ownSession      = iota
	release1Session // whose id has no suffix
)

// enterSession connects to the session that the source is to read.
func (s *source) enterSession(ctx context.Context) error {
	identity, err := s.identify(ctx)
	own := clientID(s.bridge) + "-" + identity.Stream
	switch {
	case err != nil:
		return err
	case s.bridge.ClientID != "":
		return s.open(ctx, s.bridge.ClientID)
	case identity.Next == ownSession:
		return s.open(ctx, own)
	case !s.intake.Upgraded():
		return s.open(ctx, clientID(s.bridge))
	default:
		return s.succeed(ctx, own, bridge.Mark{Stream: identity.Stream, Next: ownSession})
	}
}

// identify returns the source's identity, which it first makes and stores if there is none.
func (s *source) identify(ctx context.Context) (bridge.Mark, error) {
	marks := s.intake.Marks()
	if identity, ok := marks[identityMark]; ok {
		return identity, nil
	}
	identity := bridge.Mark{Stream: strings.ToLower(rand.Text()[:12]), Next: ownSession}
	if s.bridge.ClientID == "" && len(stagesOf(marks)) > 0 {
		identity.Next = release1Session
	}
	return identity, s.setIdentity(ctx, identity)
}

func (s *source) setIdentity(ctx context.Context, identity bridge.Mark) error {
	return s.intake.Store(ctx, []bridge.Record{{Partition: identityMark, Mark: identity}})
}

// succeed connects as id in place of release 1's session, which it empties and ends. If it fails at any point, it can be repeated.
func (s *source) succeed(ctx context.Context, id string, identity bridge.Mark) error {
	old := &source{bridge: s.bridge, intake: s.intake, filters: s.filters}
	if err := old.open(ctx, clientID(s.bridge)); err != nil {
		return err
	}
	defer old.close()
	if err := old.catchUp(ctx); err != nil {
		return err
	}

	if err := s.open(ctx, id); err != nil {
		return err
	}
	if err := s.takeSubscriptions(ctx, old); err != nil {
		return err
	}
	if err := s.setIdentity(ctx, identity); err != nil {
		return err
	}
	old.link.leave(new(uint32(0)))
	return nil
}

// takeSubscriptions moves them from another session, and stores all that waits there.
// For a moment both sessions have each one, so a message may be repeated but is not lost.
func (s *source) takeSubscriptions(ctx context.Context, old *source) error {
	s.link.resumed = old.link.resumed // so that a loss of the old session is noted, and no other
	if !old.link.resumed {
		return nil
	}
	for _, name := range subscriptions(s.filters) {
		if err := s.subscribe(ctx, name, skipRetained); err != nil {
			return err
		}
		// This stores the old session's messages for the filter before any later one.
		if _, err := old.flush(ctx); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(stagesOf(s.intake.Marks()))) {
		if err := old.unsubscribe(ctx, name); err != nil {
			return err
		}
	}
	return old.drain(ctx)
}

// catchUp stores messages until few are left waiting.
func (s *source) catchUp(ctx context.Context) error {
	for {
		if count, err := s.flush(ctx); err != nil || count < batchSize {
			return err
		}
	}
}

// drain stores messages until a connection has been quiet.
func (s *source) drain(ctx context.Context) error {
	for {
		l := s.link
		if _, err := s.storeNext(ctx); err != nil {
			return err
		}
		if s.link == l && s.flow.unpaused == 0 { // only a pause leaves it so
			return nil
		}
	}
}
