package gateway

import (
	"context"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Sources is what the readers of bridges publish through. It checks no grant.
type Sources struct {
	*parts
	publisher *Publisher
}

// Lease takes, renews or gives up the reading of a source, and returns its state.
func (s *Sources) Lease(ctx context.Context, e entry.Lease) (*entry.SourceState, error) {
	outcome, err := journal.Commit(ctx, s.journal, entry.Urgent{Entry: e})
	return outcome.Source, err
}

// Admit checks a draft from a bridge. Its idempotency keys have a scope that no user's shares.
// It names no sender, since any name could be a user's too.
func (s *Sources) Admit(bridge string, d *message.Draft) (entry.Item, error) {
	caller := &grant.Caller{User: "\xff" + bridge, Grant: grant.Grant{Admin: true}}
	item, err := s.publisher.checkDraft(context.Background(), caller, d)
	item.Message.From = ""
	items := []entry.Item{item}
	s.publisher.attribute(caller, items)
	return items[0], err
}

// Own returns the item for a message of the server's own, on one of its subjects.
func (s *Sources) Own(name subject.Subject, d *message.Draft) entry.Item {
	return s.publisher.item(name, d)
}

// Announce publishes an item from [Sources.Own].
func (s *Sources) Announce(ctx context.Context, item entry.Item) error {
	_, err := journal.Commit(ctx, s.journal, s.publisher.newPublish([]entry.Item{item}))
	return err
}

// Ingest publishes items with e, and returns the source's counts. An error that one item caused
// has its index. If there is no room, the error is a [FullError].
func (s *Sources) Ingest(ctx context.Context, e entry.Ingest, items []entry.Item) (*entry.SourceState, error) {
	if err := s.capacity.checkDisk(); err != nil {
		return nil, &FullError{Shortage: ShortOfDisk, cause: err}
	}
	payer := fair.Payer{Kind: fair.Bridge, Name: e.Bridge}
	if err := s.capacity.checkSubjects(payer, items, s.capacity.growth); err != nil {
		return nil, &FullError{Shortage: ShortOfSubjects, cause: err}
	}
	e.Publish = s.publisher.newPublish(items)
	s.capacity.allowKeys(payer, &e.Publish)
	outcome, err := journal.Commit(ctx, s.journal, entry.Charged{Entry: e, Payer: payer})
	switch {
	case err == nil || fault.Public(err).Code != fault.StorageFull:
		return outcome.Source, err
	case s.checkConsumers(items) != nil:
		refused := *fault.Public(err).Index
		return nil, &FullError{Shortage: ShortOfConsumerRoom, cause: err, items: items[refused : refused+1]}
	default:
		return nil, &FullError{Shortage: ShortOfKeys, cause: err}
	}
}

// IngestPastLimits is [Sources.Ingest] for the little that a source must store although there is no room.
func (s *Sources) IngestPastLimits(ctx context.Context, e entry.Ingest, items []entry.Item) (*entry.SourceState, error) {
	e.Publish = s.publisher.newPublish(items)
	e.Publish.MaxKeys = entry.PastLimits
	outcome, err := journal.Commit(ctx, s.journal, e)
	return outcome.Source, err
}

// Issued reports whether a message id is that of a message in this history.
func (s *Sources) Issued(messageID string) bool {
	c, state := message.ParseCursor(messageID), s.hub.State()
	return state.Knows(c.Epoch, c.Seq)
}

// Upgraded reports whether no node of release 1 can read a source any more.
func (s *Sources) Upgraded() bool {
	return s.hub.State().Level >= member.Shared
}
