package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// MendConsumers is a [history.Repair.Mend]. Any of a consumer's records may be lost or out of
// date, and so may its messages. In doubt, it has a message delivered again.
func MendConsumers(store *history.Store) error {
	consumers, err := loadConsumers(store)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(consumers.byID)) {
		m := mending{store: store, batch: store.Begin(), Consumer: consumers.byID[id]}
		if consumers.byName[m.Settings.Name] == m.Consumer {
			err = m.run()
		} else { // its removal is lost, and a later one has its name
			m.batch.RemoveConsumer(id)
		}
		_, commitErr := m.batch.Commit()
		if err := errors.Join(err, commitErr); err != nil {
			return fmt.Errorf("mend the consumer %q: %w", m.Settings.Name, err)
		}
	}
	return nil
}

// A mending sets the records of one consumer right.
type mending struct {
	*consumer.Consumer
	store  *history.Store
	batch  *history.Batch
	copies map[uint64]storedCopy // by seq; those that no record has claimed yet
}

type storedCopy struct{ size, expiresAt int64 }

func (m *mending) run() error {
	stored, head := m.Progress, m.batch.State().Head
	m.ForgetCounts()
	hasProgress := m.batch.Get(m.ID, history.Progress, 0, func(*record.Reader) {})
	if hasProgress && stored.Cursor == 0 && stored.Unread == 0 && m.Settings.Start != consume.StartOldest {
		m.Cursor = head // nothing has matched since it was defined, and what came before is not for it
	}
	m.Cursor = min(m.Cursor, head)

	m.copies = map[uint64]storedCopy{}
	err := m.store.ConsumerRecords(m.ID, history.Copies, func(seq uint64, r *record.Reader) {
		copied := r.Message(seq)
		m.copies[seq] = storedCopy{copied.Size(), copied.ExpiresAt}
	})
	err = errors.Join(err, m.store.ConsumerRecords(m.ID, history.DeadLetters, m.mendDeadLetter), m.store.ConsumerRecords(m.ID, history.Unsettled, m.mendOpen))
	m.countUnread(head)
	m.Dropped += stored.Unread - min(stored.Unread, m.Unread)
	m.batch.Put(m.ID, history.Progress, 0, &m.Progress)
	return err
}

// claimCopy reports whether there is a copy of a message, and counts it.
func (m *mending) claimCopy(seq uint64) bool {
	copied, found := m.copies[seq]
	if found {
		m.CountCopy(copied.size)
		delete(m.copies, seq)
	}
	return found
}

func (m *mending) inHistory(seq uint64) (found bool) {
	m.batch.Read(history.Range{Patterns: m.Settings.Patterns(), After: seq - 1, Through: seq}, func(*message.Message) bool {
		found = true
		return false
	})
	return found
}

func (m *mending) mendDeadLetter(seq uint64, r *record.Reader) {
	letter := consumer.ReadEnding(r, seq)
	m.Deaths = max(m.Deaths, letter.Number)
	switch {
	case seq > m.Cursor || m.Open(seq) != nil: // it will be delivered again
		m.batch.Remove(m.ID, history.DeadLetters, seq)
	case m.claimCopy(seq):
		m.DeadLetters++
	case m.inHistory(seq):
		m.batch.Copy(m.ID, seq)
		m.CountCopy(letter.Size)
		m.DeadLetters++
	default:
		m.batch.Remove(m.ID, history.DeadLetters, seq)
		m.Dropped++
	}
}

func (m *mending) mendOpen(seq uint64, r *record.Reader) {
	open := consumer.ReadMessage(r, seq)
	if seq > m.Cursor { // it counts as unread
		m.batch.Remove(m.ID, history.Unsettled, seq)
		return
	}
	open.Copied = m.claimCopy(seq)
	if open.Copied || m.inHistory(seq) {
		m.batch.Put(m.ID, history.Unsettled, seq, &open)
	} else {
		m.batch.Remove(m.ID, history.Unsettled, seq)
		m.Dropped++
	}
}

// countUnread counts the messages past the cursor, in history and in the copies together.
// It removes the copies that nothing needs.
func (m *mending) countUnread(head uint64) {
	var unread []message.Message
	for _, seq := range slices.Sorted(maps.Keys(m.copies)) {
		if seq > m.Cursor {
			unread = append(unread, message.Message{Seq: seq, ExpiresAt: m.copies[seq].expiresAt})
			m.CountCopy(m.copies[seq].size)
		} else {
			m.batch.Remove(m.ID, history.Copies, seq)
		}
	}
	addCopiesThrough := func(seq uint64) {
		for ; len(unread) > 0 && unread[0].Seq <= seq; unread = unread[1:] {
			m.Add(&unread[0])
		}
	}
	m.batch.Read(history.Range{Patterns: m.Settings.Patterns(), After: m.Cursor, Through: head}, func(kept *message.Message) bool {
		addCopiesThrough(kept.Seq)
		if _, copied := m.copies[kept.Seq]; !copied {
			m.Add(kept)
		}
		return true
	})
	addCopiesThrough(head)
}
