package mqttsession

import (
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
)

// assuredWords is how much of an [IDSet] a session may have in a full table. It covers the Receive Maximum of a client that counts upwards.
const assuredWords = 32

func (t *Table) publishOnce(m Machine, e *entry.MQTTPublish) entry.Outcome {
	s, err := t.Find(e.Link)
	switch {
	case err != nil:
		return entry.Outcome{Err: err}
	case e.ID == 0:
		return m.Publish(e.Publish)
	case s.unreleased.Has(e.ID):
		return entry.Outcome{}
	case len(s.unreleased) >= assuredWords && s.unreleased.wordOf(e.ID).bits == 0 && t.accounts.bytes >= e.MaxBytes:
		return entry.Outcome{Err: fault.Errorf(fault.StorageFull,
			"the server has no room for more of this session's unreleased messages (mqtt.session_bytes); send their PUBREL first")}
	}
	outcome := m.Publish(e.Publish)
	if outcome.Err == nil {
		before := s.unreleased.size()
		s.unreleased.Add(e.ID)
		t.saveWord(s, e.ID, before)
	}
	return outcome
}

func (t *Table) release(e entry.MQTTRelease) entry.Outcome {
	s, err := t.Find(e.Link)
	if err != nil {
		return entry.Outcome{Err: err}
	}
	before := s.unreleased.size()
	if !s.unreleased.Remove(e.ID) {
		return entry.Outcome{}
	}
	t.saveWord(s, e.ID, before)
	return entry.Outcome{Changed: 1}
}

// saveWord follows a change of an id. A release must be synced too, or the next message with that id could pass for a repeat.
func (t *Table) saveWord(s *Session, id uint16, sizeBefore int64) {
	t.accounts.resize(s, s.unreleased.size()-sizeBefore)
	w := s.unreleased.wordOf(id)
	if w.bits == 0 {
		t.batch.Remove(s.wordAddress(w))
	} else {
		t.batch.Put(s.wordAddress(w), number(w.bits))
	}
}
