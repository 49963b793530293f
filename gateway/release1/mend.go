package release1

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

// Mend is a [history.Repair.Mend]. Any of a consumer's records may be lost or out of
// date, and so may its messages. In doubt, it has a message delivered again.
func Mend(store *history.Store) error {
	consumers, err := Load(store)
	if err != nil {
		return err
	}
	converted, err := consumer.Load(store)
	if err != nil {
		return err
	}
	for _, c := range converted.All() {
		delete(consumers.byName, c.Definition().Name)
	}
	for _, id := range slices.Sorted(maps.Keys(consumers.byID)) {
		m := mending{store: store, batch: store.Begin(), Consumer: consumers.byID[id]}
		if consumers.byName[m.Settings.Name] == m.Consumer {
			err = m.run()
		} else { // its removal is lost, and a later one has its name, or it has been converted
			m.batch.Release1.RemoveConsumer(id)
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
	*Consumer
	store  *history.Store
	batch  *history.Batch
	copies map[uint64]storedCopy // by seq; those that no record has claimed yet
}

type storedCopy struct{ size, expiresAt int64 }

func (m *mending) run() error {
	stored, head := m.Progress, m.batch.State().Head
	m.forgetCounts()
	hasProgress := m.batch.Release1.Get(m.ID, history.Progress, 0, func(*record.Reader) {})
	if hasProgress && stored.Cursor == 0 && stored.Unread == 0 && m.Settings.Start != consume.StartOldest {
		m.Cursor = head // nothing has matched since it was defined, and what came before is not for it
	}
	m.Cursor = min(m.Cursor, head)

	m.copies = map[uint64]storedCopy{}
	err := m.store.Release1().ConsumerRecords(m.ID, history.Copies, func(seq uint64, r *record.Reader) {
		copied := r.Message(seq)
		m.copies[seq] = storedCopy{copied.Size(), copied.ExpiresAt}
	})
	err = errors.Join(err, m.store.Release1().ConsumerRecords(m.ID, history.DeadLetters, m.mendDeadLetter), m.store.Release1().ConsumerRecords(m.ID, history.Unsettled, m.mendOpen))
	m.countUnread(head)
	m.Dropped += stored.Unread - min(stored.Unread, m.Unread)
	m.batch.Release1.Put(m.ID, history.Progress, 0, &m.Progress)
	return err
}

// claimCopy reports whether there is a copy of a message, and counts it.
func (m *mending) claimCopy(seq uint64) bool {
	copied, found := m.copies[seq]
	if found {
		m.countCopy(copied.size)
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
	letter := ReadEnding(r, seq)
	switch {
	case seq > m.Cursor || m.Open(seq) != nil: // it will be delivered again
		m.batch.Release1.Remove(m.ID, history.DeadLetters, seq)
	case m.claimCopy(seq):
		m.DeadLetters++
	case m.inHistory(seq):
		m.batch.Release1.Copy(m.ID, seq)
		m.countCopy(letter.Size)
		m.DeadLetters++
	default:
		m.batch.Release1.Remove(m.ID, history.DeadLetters, seq)
		m.Dropped++
	}
}

func (m *mending) mendOpen(seq uint64, r *record.Reader) {
	open := ReadMessage(r, seq)
	if seq > m.Cursor { // it counts as unread
		m.batch.Release1.Remove(m.ID, history.Unsettled, seq)
		return
	}
	open.Copied = m.claimCopy(seq)
	if open.Copied || m.inHistory(seq) {
		m.batch.Release1.Put(m.ID, history.Unsettled, seq, &open)
	} else {
		m.batch.Release1.Remove(m.ID, history.Unsettled, seq)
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
			m.countCopy(m.copies[seq].size)
		} else {
			m.batch.Release1.Remove(m.ID, history.Copies, seq)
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

// forgetCounts clears what follows from a consumer's records, so that [Consumer.Add] and
// countCopy can count them again.
func (c *Consumer) forgetCounts() {
	c.Unread, c.FirstExpiry, c.LastExpiring, c.DeadLetters, c.Bytes = 0, 0, 0, 0, 0
}

// countCopy counts a copy that is stored already, whether or not it fits.
func (c *Consumer) countCopy(size int64) {
	c.Bytes += cost(size)
}
