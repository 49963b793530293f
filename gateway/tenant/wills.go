package tenant

import (
	"time"

	"github.com/tidegate/tidegate/internal/subject"
)

// AdmitWill counts one more will for a subject until release is called, unless its tenant has no place for that. It spends no rate.
func (t *Table) AdmitWill(name subject.Subject, now time.Time) (release func(), _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := Of(t.budgets, name)
	if id == (ID{}) {
		return func() {}, nil
	}
	tn := t.tenant(id)
	tn.used = now
	limit := t.budget(tn).MaxSubjects
	if limit != 0 && tn.subjects >= limit && t.subjects[name] == nil {
		return nil, t.refuseSubject(tn, name)
	}
	s := t.subject(tn, name)
	s.wills++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.subjects[name] == s { // or else a recount has forgotten it
			s.wills--
			t.dropIfUnused(s)
		}
	}, nil
}

// CountWills changes the number of wills that are pending for a subject. It keeps its place while there are any.
func (t *Table) CountWills(name subject.Subject, by int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := Of(t.budgets, name)
	if id == (ID{}) {
		return
	}
	s := t.subject(t.tenant(id), name)
	s.wills += int32(by)
	t.dropIfUnused(s)
}
