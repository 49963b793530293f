// Package revocation knows which tokens and users have been revoked, and revokes more through the journal.
package revocation

import (
	"cmp"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/entry"
)

// A Table is the revocations in force on one node. The state machine changes it, and anyone may read it.
type Table struct {
	journal journal.Journal
	added   chan struct{}                  // holds one signal
	early   *lru.Cache[string, earlyToken] // by token id; this node's own

	mu       sync.RWMutex
	byTarget map[target]entry.Revoke
	byExpiry *btree.BTreeG[entry.Revoke]

	endlessBytes, endingBytes int64
}

type target struct{ tokenID, user string }

// NewTable returns an empty table, which proposes its revocations to j.
func NewTable(j journal.Journal) *Table {
	earlier := func(a, b entry.Revoke) bool {
		return cmp.Or(cmp.Compare(a.ExpiresAt, b.ExpiresAt), cmp.Compare(a.TokenID, b.TokenID), cmp.Compare(a.User, b.User)) < 0
	}
	early, _ := lru.New[string, earlyToken](maxEarlyTokens) // fails only for a size below one
	return &Table{journal: j, added: make(chan struct{}, 1), early: early, byTarget: map[target]entry.Revoke{}, byExpiry: btree.NewBTreeG(earlier)}
}

// Put adds r in place of any other revocation of the same token or user.
func (t *Table) Put(r entry.Revoke) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(target{r.TokenID, r.User})
	t.byTarget[target{r.TokenID, r.User}] = r
	t.byExpiry.Set(r)
	*t.budgetOf(r) += sizeOf(r)
	t.signal()
}

// Remove forgets r.
func (t *Table) Remove(r entry.Revoke) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(target{r.TokenID, r.User})
}

func (t *Table) remove(of target) {
	if r, ok := t.byTarget[of]; ok {
		delete(t.byTarget, of)
		t.byExpiry.Delete(r)
		*t.budgetOf(r) -= sizeOf(r)
	}
}

// Find returns the revocation of a token or a user, or the zero one.
func (t *Table) Find(tokenID, user string) entry.Revoke {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byTarget[target{tokenID, user}]
}

// Ascend visits the revocations that end after a time, the first to end first, until visit returns false.
func (t *Table) Ascend(after int64, visit func(entry.Revoke) bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.byExpiry.Ascend(entry.Revoke{ExpiresAt: after + 1}, visit)
}

// Added is ready when there has been one since it last was. It is for one receiver.
func (t *Table) Added() <-chan struct{} {
	return t.added
}

func (t *Table) signal() {
	select {
	case t.added <- struct{}{}:
	default:
	}
}
