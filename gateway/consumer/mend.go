package consumer

import (
	"errors"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Mend builds the consumers of a repaired store anew. Any of their records may be lost or out of
// date, and so may their messages. In doubt, it has a message delivered again.
func Mend(store *history.Store) (err error) {
	m := &mending{store: store, table: NewTable(), byID: map[uint64]*survivor{}}
	if m.queues, err = queue.NewSalvage(store); err != nil {
		return err
	}
	if err := errors.Join(m.table.marks.Load(store), m.readConsumers(), m.readMessages()); err != nil {
		return err
	}

	m.commit(func(b *history.Batch) {
		b.RemoveWork()
		m.table.marks.Store(b)
		m.table.reports.Floor = b.State().Head
	})
	m.inSteps(m.scheduled, func(_ *history.Batch, messages []message.Message) {
		for i := range messages {
			m.table.queues.Offer(&messages[i])
		}
	})
	for _, id := range slices.Sorted(maps.Keys(m.byID)) {
		m.adopt(m.byID[id])
	}
	m.inSteps(m.kept, func(b *history.Batch, messages []message.Message) {
		for i := range messages {
			b.Release(messages[i].Seq)
		}
	})
	return m.err
}

type mending struct {
	store  *history.Store
	queues queue.Salvage
	table  *Table
	byID   map[uint64]*survivor
	err    error // after which it does nothing

	scheduled, kept []uint64 // seqs
}

// A survivor is what is left of a consumer.
type survivor struct {
	consumer
	remains *queue.Remains     // nil if its progress is lost
	read    map[uint64]*Letter // by seq; one without a reason is open
	unread  []uint64           // seqs
}

func (m *mending) readConsumers() error {
	byName := map[string]uint64{}
	err := m.store.Each(history.ConsumerSettings, func(at history.Address, r *record.Reader) {
		s := &survivor{read: map[uint64]*Letter{}}
		s.settings, s.backlog.Owner = new(entry.ReadSettings(r)), at.Owner
		delete(m.byID, byName[s.settings.Name]) // its removal is lost
		m.byID[at.Owner], byName[s.settings.Name] = s, at.Owner
	})
	each := func(kind history.Kind, visit func(s *survivor, seq uint64, r *record.Reader)) {
		err = errors.Join(err, m.store.Each(kind, func(at history.Address, r *record.Reader) {
			if s := m.byID[at.Owner]; s != nil {
				visit(s, at.A, r)
			}
		}))
	}
	each(history.Dead, func(s *survivor, seq uint64, r *record.Reader) { s.read[seq] = readLetter(r, seq) })
	each(history.Opened, func(s *survivor, seq uint64, r *record.Reader) { s.open(readMessage(r, seq)) })
	each(history.InFlight, func(s *survivor, _ uint64, r *record.Reader) {
		for _, f := range readBundle(r, history.Address{}) {
			s.open(f.Message)
		}
	})
	viewErr := m.store.View(func(records history.Records) {
		each(history.ConsumerProgress, func(s *survivor, _ uint64, r *record.Reader) {
			s.readProgress(r)
			s.remains = m.queues.ReadBacklog(r, records)
		})
	})
	maps.DeleteFunc(m.byID, func(_ uint64, s *survivor) bool { return s.chores.removing })
	return errors.Join(err, viewErr)
}

// readMessages finds out, in one pass, who had not read each stored message.
func (m *mending) readMessages() error {
	var index subject.Index[*survivor]
	for _, s := range m.byID {
		for _, p := range s.remains.Patterns(s.settings.Patterns()) {
			index.Add(p, s)
		}
	}
	var matched []*survivor
	state := m.store.State()
	for after := uint64(0); after < state.Head && m.err == nil; {
		var err error
		after, err = m.store.Scan(after, state.Head, func(stored *message.Message) bool {
			if stored.Seq <= state.Floor || stored.Trimmed {
				m.kept = append(m.kept, stored.Seq)
			}
			scheduled, err := m.queues.Scheduled(stored)
			if scheduled {
				m.scheduled = append(m.scheduled, stored.Seq)
			} else if !stored.Lapsed {
				matched = index.Match(matched[:0], stored.Subject)
				for _, s := range matched {
					s.consider(stored)
				}
			}
			m.err = errors.Join(m.err, err)
			return err == nil
		})
		m.err = errors.Join(m.err, err)
	}
	return m.err
}

// open notes a message that was read and not settled. No worker has it any longer.
func (s *survivor) open(m Message) {
	m.Worker = 0
	s.read[m.Seq] = &Letter{Message: m}
}

// consider notes a message if it was unread. One may come several times in a row.
func (s *survivor) consider(m *message.Message) {
	if s.read[m.Seq] != nil || len(s.unread) > 0 && s.unread[len(s.unread)-1] == m.Seq {
		return
	}
	in, selected := &s.chores.intake, s.settings.Patterns().Match(m.Subject)
	if s.remains == nil || s.remains.Has(m, selected) || selected && in.after < m.Seq && m.Seq <= in.through {
		s.unread = append(s.unread, m.Seq)
	}
}

// adopt defines a consumer with what is left of it. What is known to be lost counts as dropped.
func (m *mending) adopt(s *survivor) {
	var read []uint64
	m.err = errors.Join(m.err, m.store.Messages(slices.Sorted(maps.Keys(s.read)), func(_ int, stored *message.Message) bool {
		read = append(read, stored.Seq)
		return true
	}))
	l := Legacy{ID: s.id(), Settings: *s.settings, Deliveries: s.deliveries, Owner: s.owner, Acked: s.acked, Dropped: s.dropped, Deaths: s.deaths}
	l.Cancelled = s.cancelled
	l.Dropped += uint64(len(s.read) - len(read))
	if s.remains != nil {
		l.Dropped += s.remains.Count - min(s.remains.Count, uint64(len(s.unread)))
	}
	m.commit(func(*history.Batch) { m.table.Adopt(&l) })

	m.inSteps(read, func(_ *history.Batch, messages []message.Message) {
		step := Legacy{ID: l.ID}
		for i := range messages {
			if letter := s.read[messages[i].Seq]; letter.Reason != "" {
				step.Letters = append(step.Letters, *letter)
			} else {
				step.Open = append(step.Open, letter.Message)
			}
		}
		m.table.Adopt(&step)
	})
	m.inSteps(s.unread, func(_ *history.Batch, messages []message.Message) { m.table.Adopt(&Legacy{ID: l.ID, Unread: messages}) })
}

// inSteps passes stored messages to f, a batch at a time. Of their data, only the length is right.
func (m *mending) inSteps(seqs []uint64, f func(*history.Batch, []message.Message)) {
	for seqs := range slices.Chunk(seqs, 4096) {
		m.commit(func(b *history.Batch) {
			var messages []message.Message
			b.Messages(seqs, func(_ int, stored *message.Message) { messages = append(messages, *stored) })
			f(b, messages)
		})
	}
}

func (m *mending) commit(f func(*history.Batch)) {
	if m.err != nil {
		return
	}
	b := m.store.Begin()
	m.table.Begin(b)
	f(b)
	m.table.End()
	_, m.err = b.Commit()
}
