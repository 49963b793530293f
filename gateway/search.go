package gateway

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/query"
)

// A filter has no index, so a search with one reads every message. These bound it at about 200,000.
const (
	searchSteps   = 400
	stepMessages  = 512
	stepBytes     = 1 << 20
	fieldsPerRead = 4 // a message's bytes count again for every so many fields of the filter
)

// A search goes through history for the messages that pass a filter, in steps between which others have their turns.
// Without a filter the index does the work, and a search forwards has no bound.
type search struct {
	store *history.Store
	payer fair.Payer
	where *query.Filter
	pause func() error // see [Usage.Search]
	steps int
	seen  int // messages, whether or not they passed
}

// spent reports whether the search has reached its bound.
func (s *search) spent() bool {
	return s.steps >= searchSteps
}

// read is one step: [history.Store.Read] for the messages that pass.
func (s *search) read(r history.Range, visit func(*message.Message) bool) (reached uint64, err error) {
	if err := s.pause(); err != nil {
		return 0, err
	}
	if s.where == nil {
		return s.store.Read(s.payer, r, visit)
	}
	return s.step(visit, func(visit func(*message.Message) bool) (uint64, error) { return s.store.Read(s.payer, r, visit) })
}

// readBack is one step backwards: [history.Store.ReadBack] for the messages that pass, of which about n are wanted.
// It counts towards the bound even without a filter, since any number of messages may have expired.
func (s *search) readBack(r history.Range, n int, visit func(*message.Message) bool) (through uint64, err error) {
	if err := s.pause(); err != nil {
		return 0, err
	}
	n = min(max(n, s.seen), stepMessages) // the more have been passed over, the longer the step
	return s.step(visit, func(visit func(*message.Message) bool) (uint64, error) { return s.store.ReadBack(s.payer, r, n, visit) })
}

// step lets read go through one step's worth of messages, and visits those that pass.
func (s *search) step(visit func(*message.Message) bool, read func(func(*message.Message) bool) (uint64, error)) (reached uint64, err error) {
	s.steps++
	now, reads := clock.Millis(), 1
	if s.where != nil {
		reads += (len(s.where.Paths()) - 1) / fieldsPerRead
	}
	messages, bytes := 0, 0
	reached, err = read(func(m *message.Message) bool {
		messages++
		bytes += reads * len(m.Data)
		wanted := !s.passes(m, now) || visit(m)
		return wanted && messages < stepMessages && bytes < stepBytes
	})
	s.seen += messages
	s.steps += max(bytes/stepBytes-1, 0) // one large message can be worth many
	return reached, err
}

func (s *search) passes(m *message.Message, now int64) bool {
	switch {
	case message.Expired(m.ExpiresAt, now):
		return false
	case m.Deleted, s.where == nil:
		return true
	case m.Binary:
		return s.where.MatchData(nil)
	default:
		return s.where.MatchData(m.Data)
	}
}

// last is [history.Store.Last] for the messages that pass. If it is capped, it has found fewer than n, and there may be older ones.
func (s *search) last(r history.Range, n int) (after uint64, capped bool, err error) {
	if s.where == nil {
		after, err = s.store.Last(r, n)
		return after, false, err
	}
	after = r.Through
	for n > 0 && r.After < r.Through && !s.spent() && err == nil {
		r.Through, err = s.readBack(r, n, func(m *message.Message) bool {
			after, n = m.Seq-1, n-1
			return n > 0
		})
	}
	return after, n > 0 && r.After < r.Through, err
}

// count returns how many messages of r pass. If it is capped, there may be more.
func (s *search) count(r history.Range) (n int, capped bool, err error) {
	if s.where != nil {
		for r.After < r.Through && !s.spent() && err == nil {
			r.After, err = s.read(r, func(*message.Message) bool {
				n++
				return true
			})
		}
		return n, r.After < r.Through, err
	}
	tally := history.Tally{Range: r}
	for r.After < r.Through && !tally.Done() && err == nil {
		if err = s.pause(); err == nil {
			err = s.store.Count(&tally)
		}
	}
	return tally.Total, false, err
}
