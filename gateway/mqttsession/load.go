package mqttsession

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/record"
)

// Load returns the table of a store.
func Load(store *history.Store, consumers consumer.Engine) (*Table, error) {
	l := read(store)
	switch {
	case l.err != nil:
		return nil, l.err
	case len(l.strays) > 0:
		return nil, fmt.Errorf("the record %+v belongs to no session; run tidegate repair", l.strays[0])
	}
	return l.Table, l.queues.load(store, consumers, l.sessions)
}

// Mend makes the sessions of a repaired store whole. One that has lost a subscription ends, since
// its client would otherwise be told that it need not subscribe again.
func Mend(store *history.Store) error {
	l := read(store)
	if l.err != nil || len(l.sessions)+len(l.strays) == 0 {
		return l.err
	}
	b := store.Begin()
	for _, at := range l.strays {
		b.Remove(at)
	}
	for _, s := range l.sessions {
		if len(s.Subscriptions) != l.counted[s.ID] {
			s.Expiry = 0
			b.Put(s.address(history.MQTTSession), s)
		}
	}
	b.Put(turnsAddress, number(l.turns))
	_, err := b.Commit()
	return err
}

// A loading is a table while it is read.
type loading struct {
	*Table
	store    *history.Store
	sessions []*Session        // by id
	counted  map[uint64]int    // how many subscriptions each should have
	strays   []history.Address // records that fit no session, as after a repair
	err      error
}

func read(store *history.Store) *loading {
	l := &loading{Table: newTable(), store: store, counted: map[uint64]int{}}
	l.readSessions()
	l.eachPart(history.MQTTSubscription, func(s *Session, at history.Address, r *record.Reader) {
		s.Subscriptions = append(s.Subscriptions, entry.ReadSubscription(r, at.Name))
	})
	l.eachPart(history.MQTTUnreleased, func(s *Session, at history.Address, r *record.Reader) {
		s.unreleased = append(s.unreleased, word{index: uint16(at.A), bits: r.Uint()})
	})
	l.eachPart(history.MQTTWill, func(s *Session, _ history.Address, r *record.Reader) { l.keepWill(s, new(readWill(r))) })
	l.eachPart(history.MQTTRetained, (*Session).loadRetained)
	for _, s := range l.sessions {
		l.index(s)
	}
	l.readRevocations()
	return l
}

func (l *loading) each(kind history.Kind, visit func(history.Address, *record.Reader)) {
	l.err = cmp.Or(l.err, l.store.Each(kind, visit))
}

// eachPart visits the records of a kind whose owner is a session.
func (l *loading) eachPart(kind history.Kind, visit func(*Session, history.Address, *record.Reader)) {
	l.each(kind, func(at history.Address, r *record.Reader) {
		l.turns = max(l.turns, at.Owner)
		s := l.byID[at.Owner]
		if s == nil {
			l.strays = append(l.strays, at)
		} else {
			visit(s, at, r)
		}
	})
}

func (l *loading) readSessions() {
	l.each(history.MQTTTurns, func(_ history.Address, r *record.Reader) { l.turns = r.Uint() })
	accounts := map[fair.Payer]*account{}
	l.each(history.MQTTSession, func(at history.Address, r *record.Reader) {
		s, payer, subscriptions := readSession(at.Owner, r)
		if accounts[payer] == nil {
			accounts[payer] = &account{payer: payer}
		}
		s.account = accounts[payer]
		s.Key = KeyOf(s.account.payer, s.ClientID)
		older := l.byKey[s.Key] // whose removal is lost
		if older != nil {
			delete(l.byID, older.ID)
			l.strays = append(l.strays, older.address(history.MQTTSession))
		}
		l.byID[s.ID], l.byKey[s.Key], l.counted[s.ID] = s, s, subscriptions
		l.sessions, l.turns = append(l.sessions, s), max(l.turns, s.turn)
	})
	l.sessions = slices.DeleteFunc(l.sessions, func(s *Session) bool { return l.byID[s.ID] == nil })
}

func (l *loading) readRevocations() {
	l.each(history.MQTTRevokedToken, func(at history.Address, r *record.Reader) {
		held := l.tokens[at.Name]
		if held == nil {
			l.strays = append(l.strays, at)
			return
		}
		held.revokedThrough = r.Uint()
		l.turns = max(l.turns, held.revokedThrough)
	})
	l.each(history.MQTTRevokedUser, func(at history.Address, r *record.Reader) {
		a := l.accounts.of(fair.Payer{Kind: fair.User, Name: at.Name})
		a.revokedThrough = r.Uint()
		l.turns = max(l.turns, a.revokedThrough)
		if l.accounts.firstRevoked(a) == nil {
			l.strays = append(l.strays, at)
		} else {
			l.accounts.revoked.Set(a)
		}
	})
}
