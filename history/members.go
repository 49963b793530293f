package history

import "github.com/tidegate/tidegate/internal/member"

// SetMembers stores the feature level and the table of members.
func (b *Batch) SetMembers(level member.Level, t member.Table) {
	b.durable = true
	b.state.Level, b.state.Members = level, t
	b.set(membersKey, t.AppendTo(b.scratch[:0]))
}

// MarkDiverged records, for as long as this epoch lasts, why the store is not to be served.
func (s *Store) MarkDiverged(reason string) error {
	b := s.Begin()
	b.setDiverged(reason)
	_, err := b.Commit()
	return err
}

func (b *Batch) setDiverged(reason string) {
	b.durable = true
	b.state.Diverged = reason
	b.set(divergedKey, append(b.scratch[:0], reason...))
}
