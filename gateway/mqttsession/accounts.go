package mqttsession

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
)

// An account is the sessions of one payer.
type account struct {
	payer          fair.Payer
	sessions       int
	bytes          int64
	shapes         shapes
	revokedThrough uint64 // the last turn before its user was revoked, until the sessions from back then have ended
}

// accounts are those that have a session.
type accounts struct {
	byPayer  map[fair.Payer]*account
	byBytes  *btree.BTreeG[*account]
	byCount  *btree.BTreeG[*account]
	revoked  *btree.BTreeG[*account]
	sessions *btree.BTreeG[*Session] // by account; in each the absent ones first, and then by their turn
	bytes    int64
}

func newAccounts() accounts {
	return accounts{
		byPayer: map[fair.Payer]*account{},
		byBytes: newTree(compareBytes),
		byCount: newTree(func(a, b *account) int { return cmp.Or(cmp.Compare(a.sessions, b.sessions), compareBytes(a, b)) }),
		revoked: newTree(compareAccounts),
		sessions: newTree(func(a, b *Session) int {
			return cmp.Or(compareAccounts(a.account, b.account), cmp.Compare(a.Connection, b.Connection), cmp.Compare(a.turn, b.turn))
		}),
	}
}

func compareBytes(a, b *account) int {
	return cmp.Or(cmp.Compare(a.bytes, b.bytes), compareAccounts(a, b))
}

func compareAccounts(a, b *account) int {
	if a == b {
		return 0
	}
	return cmp.Or(cmp.Compare(a.payer.Kind, b.payer.Kind), cmp.Compare(a.payer.Name, b.payer.Name))
}

// of returns a payer's account. A new one is not kept until it has a session.
func (all *accounts) of(payer fair.Payer) *account {
	a := all.byPayer[payer]
	if a == nil {
		return &account{payer: payer}
	}
	return a
}

func (all *accounts) add(s *Session) {
	s.bytes = s.size()
	s.account.shapes.add(s.Subscriptions, 1)
	all.sessions.Set(s)
	all.charge(s.account, 1, s.bytes)
}

func (all *accounts) remove(s *Session) {
	s.account.shapes.add(s.Subscriptions, -1)
	all.sessions.Delete(s)
	all.charge(s.account, -1, -s.bytes)
}

// resize changes what a session is charged.
func (all *accounts) resize(s *Session, by int64) {
	if by != 0 {
		s.bytes += by
		all.charge(s.account, 0, by)
	}
}

func (all *accounts) charge(a *account, sessions int, bytes int64) {
	if a.sessions > 0 {
		all.byBytes.Delete(a)
		all.byCount.Delete(a)
	} else {
		all.byPayer[a.payer] = a
	}
	a.sessions, a.bytes, all.bytes = a.sessions+sessions, a.bytes+bytes, all.bytes+bytes
	if a.sessions > 0 {
		all.byBytes.Set(a)
		all.byCount.Set(a)
	} else {
		delete(all.byPayer, a.payer)
	}
}

// oldest returns the session of an account, other than spare, that has been absent longest or, with attached, been connected longest.
func (all *accounts) oldest(a *account, attached bool, spare *Session) (oldest *Session) {
	from := &Session{account: a}
	if attached {
		from.Connection = 1
	}
	all.sessions.Ascend(from, func(s *Session) bool {
		if s != spare && s.account == a && s.attached() == attached {
			oldest = s
		}
		return s == spare
	})
	return oldest
}

// A need is the room that an entry asks for.
type need struct {
	payer    fair.Payer
	session  *Session // the one that it changes or replaces, if any, which must not end for it
	bytes    int64    // more than that has
	sessions int      // more in all
}

var (
	errEvicted = fault.Errorf(fault.Overloaded,
		"the server has ended this session to make room for other users (mqtt.sessions, mqtt.session_bytes); keep fewer sessions or subscriptions")
	errTableFull = fault.Errorf(fault.StorageFull,
		"the server has no room for more sessions, subscriptions or wills (mqtt.sessions, mqtt.session_bytes); end some, or raise those limits")
)

// makeRoom ends other sessions until the table can grow by what is needed. One that is over its limits, because
// they were lowered, need only not grow.
func (u *update) makeRoom(n need, limits entry.MQTTLimits) error {
	maxSessions, maxBytes := max(limits.Sessions, len(u.byID)), max(limits.Bytes, u.accounts.bytes)
	own := u.accounts.of(n.payer)
	if (n.session == nil || n.session.account != own) && own.sessions >= limits.PayerSessions {
		victim := u.accounts.oldest(own, false, nil)
		if victim == nil {
			return fault.Errorf(fault.RateLimited,
				"this %s has its limit of %d sessions (mqtt.user_sessions), and all are connected; close one first", n.payer.Kind, limits.PayerSessions)
		}
		u.evict(victim)
	}
	for len(u.byID)+n.sessions > maxSessions || u.accounts.bytes+n.bytes > maxBytes {
		victim := u.accounts.victim(own, n, len(u.byID)+n.sessions > maxSessions)
		if victim == nil || u.work <= 0 {
			u.totals.Refused++
			return errTableFull
		}
		u.evict(victim)
	}
	return nil
}

// largeSession is the size past which a payer's only session is not safe while it is connected. Nodes must agree on it.
const largeSession = 64 << 10

// victim returns the session that is to end for a need, or nil. It weighs payers by what is short: sessions, or else bytes.
// A connected one ends only for a payer who has far less, so that equals never push each other out in turn.
func (all *accounts) victim(own *account, n need, byCount bool) *Session {
	heaviest, ok := all.byBytes.Max()
	if !ok {
		return nil
	}
	has, wanted := heaviest.bytes, own.bytes+max(n.bytes, 0)
	if byCount {
		heaviest, _ = all.byCount.Max()
		has, wanted = int64(heaviest.sessions), int64(own.sessions+n.sessions)
	}
	ownAbsent := all.oldest(own, false, n.session)
	var absent, connected *Session
	if has > wanted || has == wanted && ownAbsent == nil {
		absent = all.oldest(heaviest, false, n.session)
	}
	// Until it has subscribed, a newcomer looks far lighter than a device of its own kind.
	if has >= 2*wanted && (heaviest.sessions > 1 || heaviest.bytes > largeSession || ownAbsent != nil) {
		connected = all.oldest(heaviest, true, n.session)
	}
	return cmp.Or(absent, connected, ownAbsent)
}

func (u *update) evict(s *Session) {
	u.totals.Evicted++
	u.end(s, errEvicted)
}
