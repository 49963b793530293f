// Package tenant counts what each tenant of the budgets uses, and refuses publishes beyond its limits.
//
// A message's tenant follows from its subject and the settings, so none of this is stored or replicated.
// Each node counts the store as it starts and when the budgets match other subjects, and then follows the commits.
package tenant

import (
	"container/heap"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/subject"
)

// An ID names a tenant within one budget. The zero ID is no tenant's.
type ID struct {
	Budget int // counted from 1
	Name   string
}

// Of returns whose a subject is. The ID shares the subject's memory.
func Of(budgets policy.Budgets, name subject.Subject) ID {
	i := budgets.Find(name)
	if i < 0 {
		return ID{}
	}
	return ID{i + 1, budgets[i].Tenant(name)}
}

// A Table is all tenants. It is safe for concurrent use, and does nothing if there is no budget.
type Table struct {
	store  *history.Store
	active atomic.Bool // there is a budget

	mu         sync.Mutex     // guards all below; never held across I/O
	budgets    policy.Budgets // with the limits in force
	tenants    map[ID]*tenant
	subjects   map[subject.Subject]*usedSubject
	publishers map[uint64]int64     // each one's bytes within budgets
	over       map[*tenant]struct{} // those past their max_bytes
	empty      map[*tenant]struct{} // those without a subject
	reserved   []reservation        // oldest first
	count      count
	refused    Refusals
}

type tenant struct {
	id              ID
	bytes, messages int64 // in history
	subjects        int64
	byOldest        subjectHeap // those of its subjects that have history

	activity
}

// A usedSubject has history, a snapshot or a retained message, or is about to.
type usedSubject struct {
	name     subject.Subject
	tenant   *tenant
	messages int64
	oldest   uint64 // none of those has a lower seq
	slot     int    // in byOldest
	wills    int32  // that are pending for it

	snapshot, retained, reserved bool
}

// NewTable returns a table for a store that nothing is applied to meanwhile. It is complete
// once it has been told of the stored snapshots, and [Table.Count] has finished.
func NewTable(store *history.Store, budgets policy.Budgets) *Table {
	t := &Table{store: store}
	t.reset(budgets)
	return t
}

func (t *Table) reset(budgets policy.Budgets) {
	t.active.Store(len(budgets) > 0)
	t.budgets, t.count, t.reserved = budgets, newCount(budgets, t.store.State().Head), nil
	t.tenants, t.subjects, t.publishers = map[ID]*tenant{}, map[subject.Subject]*usedSubject{}, map[uint64]int64{}
	t.over, t.empty = map[*tenant]struct{}{}, map[*tenant]struct{}{}
}

// SetLimits takes the same budgets with other limits.
func (t *Table) SetLimits(budgets policy.Budgets) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Equal(budgets, t.budgets) {
		t.budgets = budgets
		for _, tn := range t.tenants {
			t.noteExcess(tn)
		}
	}
}

// RestoreSnapshot notes that a subject has a stored one.
func (t *Table) RestoreSnapshot(name subject.Subject) {
	if !t.active.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	id := Of(t.budgets, name.Original())
	if id != (ID{}) {
		t.subject(t.tenant(id), name.Original()).noteSnapshot(name, true)
	}
}

// noteSnapshot notes whether there is one under a name, which is that of s or of its retained message.
func (s *usedSubject) noteSnapshot(name subject.Subject, exists bool) {
	if name.IsRetained() {
		s.retained = exists
	} else {
		s.snapshot = exists
	}
}

func (s *usedSubject) holdsNothing() bool {
	return s.messages == 0 && !s.snapshot && !s.retained
}

// Show follows a commit.
func (t *Table) Show(commit *state.Commit, now time.Time) {
	if !t.active.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range commit.Messages {
		t.publish(&commit.Messages[i], now)
	}
	for _, p := range commit.Removed {
		if s := t.subjects[p.Subject]; s != nil && t.count.covers(p) {
			t.remove(s, p)
		}
	}
}

func (t *Table) publish(m *state.Message, now time.Time) {
	name := m.Subject.Original()
	s := t.subjects[name]
	if s == nil {
		id := Of(t.budgets, name)
		if id == (ID{}) {
			return
		}
		s = t.subject(t.tenant(id), name)
	}
	if !m.Quiet && !m.Subject.IsRetained() {
		s.tenant.published(m.Size(), now)
	}
	if m.Seq != 0 {
		t.add(s, history.Posting{Seq: m.Seq, Size: m.Size(), Publisher: m.Publisher})
	}
	if m.Retained {
		s.noteSnapshot(m.Subject, !m.Deleted)
	}
	s.reserved = s.reserved && s.holdsNothing()
	t.dropIfUnused(s)
}

func (t *Table) add(s *usedSubject, p history.Posting) {
	switch {
	case s.messages == 0:
		s.oldest = p.Seq
		heap.Push(&s.tenant.byOldest, s)
	case p.Seq < s.oldest:
		s.oldest = p.Seq
		heap.Fix(&s.tenant.byOldest, s.slot)
	}
	t.charge(s, p.Publisher, 1, p.Size)
}

func (t *Table) remove(s *usedSubject, p history.Posting) {
	t.charge(s, p.Publisher, -1, -p.Size)
	if s.messages == 0 {
		heap.Remove(&s.tenant.byOldest, s.slot)
		t.dropIfUnused(s)
	}
}

func (t *Table) charge(s *usedSubject, publisher uint64, messages, bytes int64) {
	s.messages += messages
	s.tenant.messages += messages
	s.tenant.bytes += bytes
	t.publishers[publisher] += bytes
	if bytes < 0 && t.publishers[publisher] == 0 {
		delete(t.publishers, publisher)
	}
	t.noteExcess(s.tenant)
}

func (t *Table) budget(tn *tenant) *policy.Budget {
	return &t.budgets[tn.id.Budget-1]
}

func (t *Table) excess(tn *tenant) int64 {
	if limit := t.budget(tn).MaxBytes; limit != 0 {
		return max(0, tn.bytes-limit)
	}
	return 0
}

func (t *Table) noteExcess(tn *tenant) {
	if t.excess(tn) > 0 {
		t.over[tn] = struct{}{}
	} else {
		delete(t.over, tn)
	}
}

// tenant returns the one with an id, new if need be.
func (t *Table) tenant(id ID) *tenant {
	tn := t.tenants[id]
	if tn == nil {
		id.Name = strings.Clone(id.Name)
		tn = &tenant{id: id}
		t.tenants[id], t.empty[tn] = tn, struct{}{}
	}
	return tn
}

// subject returns one of a tenant's, new if need be.
func (t *Table) subject(tn *tenant, name subject.Subject) *usedSubject {
	s := t.subjects[name]
	if s == nil {
		s = &usedSubject{name: name, tenant: tn}
		t.subjects[name] = s
		tn.subjects++
		delete(t.empty, tn)
	}
	return s
}

func (t *Table) dropIfUnused(s *usedSubject) {
	if !s.holdsNothing() || s.reserved || s.wills > 0 {
		return
	}
	delete(t.subjects, s.name)
	s.tenant.subjects--
	if s.tenant.subjects == 0 {
		t.empty[s.tenant] = struct{}{}
	}
}
