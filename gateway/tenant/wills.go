package tenant

import (
	"time"

	"github.com/tidegate/tidegate/internal/subject"
)

// AdmitWill counts one more will for a subject, unless its tenant has no place for that. It spends no rate.
func (t *Table) AdmitWill(name subject.Subject, now time.Time) error {
	id := Of(t.matches, name)
	if id == (ID{}) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	tn := t.tenant(id)
	tn.used = now
	limit := t.budget(tn).MaxSubjects
	if limit != 0 && tn.subjects >= limit && t.subjects[name] == nil {
		return t.refuseSubject(tn, name)
	}
	t.subject(tn, name).wills++
	return nil
}

// CountWills changes the number of wills that are pending for a subject. It keeps its place while there are any.
func (t *Table) CountWills(name subject.Subject, by int) {
	id := Of(t.matches, name)
	if id == (ID{}) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.subject(t.tenant(id), name)
	s.wills += int32(by)
	t.dropIfUnused(s)
}
