package tenant

import (
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// Refusals count the publishes that this node has refused, by the limit that they met.
type Refusals struct {
	Rate, Subjects uint64
}

// A reservation keeps a place for a new subject while its publish is under way.
type reservation struct {
	subject *usedSubject
	until   time.Time
}

// A demand is what one publish asks of one tenant.
type demand struct {
	index    int // of its first item
	messages int64
	subjects map[subject.Subject]struct{} // new ones, if they are limited
}

// Admit charges a publish to its tenants, or refuses it and charges nothing.
func (t *Table) Admit(items []entry.Item, now time.Time) error {
	const reserveFor = 10 * time.Second
	if !t.active.Load() {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	demands := map[*tenant]demand{}
	for i := range items {
		if err := t.addDemand(demands, &items[i], i, now); err != nil {
			return fault.AtIndex(i, err)
		}
	}
	for tn, d := range demands {
		rate := t.budget(tn).PublishRate
		if wait := tn.wait(d.messages, rate, now); wait > 0 {
			tn.refused.Rate++
			t.refused.Rate++
			return fault.AtIndex(d.index, fault.Retry(fault.RateLimited, wait, "%s may publish %d messages a second (budgets[%d].publish_rate); retry in %d ms",
				t.describe(tn), rate, tn.id.Budget-1, wait.Milliseconds()+1))
		}
	}
	for tn, d := range demands {
		tn.spend(d.messages, t.budget(tn).PublishRate, now)
		for name := range d.subjects {
			s := t.subject(tn, name)
			s.reserved = true
			t.reserved = append(t.reserved, reservation{s, now.Add(reserveFor)})
		}
	}
	return nil
}

func (t *Table) addDemand(demands map[*tenant]demand, item *entry.Item, index int, now time.Time) error {
	m := &item.Message
	id := Of(t.budgets, m.Subject)
	if id == (ID{}) {
		return nil
	}
	b := &t.budgets[id.Budget-1]
	if b.PublishRate == 0 && b.MaxSubjects == 0 {
		return nil
	}
	tn := t.tenant(id)
	tn.used = now
	d, ok := demands[tn]
	if !ok {
		d.index = index
	}
	d.messages++
	stays, needsValue := item.Guaranteed || m.Retained && !m.Deleted || m.SetsRetained(), item.IfSeq != nil && *item.IfSeq != 0
	if stays && !needsValue && b.MaxSubjects != 0 && t.subjects[m.Subject] == nil {
		if d.subjects == nil {
			d.subjects = map[subject.Subject]struct{}{}
		}
		d.subjects[m.Subject] = struct{}{}
		if tn.subjects+int64(len(d.subjects)) > b.MaxSubjects {
			return t.refuseSubject(tn, m.Subject)
		}
	}
	demands[tn] = d
	return nil
}

func (t *Table) refuseSubject(tn *tenant, name subject.Subject) error {
	tn.refused.Subjects++
	t.refused.Subjects++
	return fault.Errorf(fault.StorageFull, "%s may have %d subjects (budgets[%d].max_subjects), so %q must wait; "+
		"use one that exists, or delete some and let their history run out", t.describe(tn), t.budget(tn).MaxSubjects, tn.id.Budget-1, name)
}

func (t *Table) describe(tn *tenant) string {
	if tn.id.Name == "" {
		return fmt.Sprintf("the budget %q", t.budget(tn).Pattern)
	}
	return fmt.Sprintf("the tenant %q", tn.id.Name)
}

// Tidy ends the reservations of publishes that failed, and forgets the tenants that have nothing and do nothing.
func (t *Table) Tidy(now time.Time) {
	const manyEmpty = 1 << 16
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.reserved) > 0 && t.reserved[0].until.Before(now) {
		if s := t.reserved[0].subject; s.reserved {
			s.reserved = false
			t.dropIfUnused(s)
		}
		t.reserved[0], t.reserved = reservation{}, t.reserved[1:]
	}
	for tn := range t.empty {
		if tn.paidUntil.Before(now) && (now.Sub(tn.used) > time.Minute || len(t.empty) > manyEmpty) {
			delete(t.empty, tn)
			delete(t.tenants, tn.id)
		}
	}
}
