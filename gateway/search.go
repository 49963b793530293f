package gateway

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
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
// Without a filter the index does the work, and there is no bound.
type search struct {
	store *history.Store
	where *query.Filter
	pause func() error // see [Usage.Search]
	steps int
	seen  int // messages, whether or not they passed
}

// spent reports whether the search has reached its bound.
func (s *search) spent() bool {
	return s.where != nil && s.steps >= searchSteps
}

// read is one step: [history.Store.Read] for the messages that pass.
func (s *search) read(r history.Range, visit func(*message.Message) bool) (reached uint64, err error) {
	if err := s.pause(); err != nil {
		return 0, err
	}
	if s.where == nil {
		return s.store.Read(r, visit)
	}
	s.steps++
	now, reads := clock.Millis(), 1+(len(s.where.Paths())-1)/fieldsPerRead
	messages, bytes := 0, 0
	reached, err = s.store.Read(r, func(m *message.Message) bool {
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
	case m.Deleted:
		return true
	case m.Binary:
		return s.where.MatchData(nil)
	default:
		return s.where.MatchData(m.Data)
	}
}

// each visits the seqs of the messages of r that pass, oldest first. It reports whether the bound stopped it.
func (s *search) each(r history.Range, visit func(seq uint64)) (capped bool, err error) {
	for r.After < r.Through && !s.spent() && err == nil {
		r.After, err = s.read(r, func(m *message.Message) bool {
			visit(m.Seq)
			return true
		})
	}
	return r.After < r.Through, err
}

// last is [history.Store.Last] for the messages that pass. If it is capped, it has found fewer than n, and there may be older ones.
func (s *search) last(r history.Range, n int) (after uint64, capped bool, err error) {
	if s.where == nil {
		after, err = s.store.Last(r, n)
		return after, false, err
	}
	// History is read forwards, so go back by stretches. They start short, in case the messages are large.
	const shortest, longest, sparsest = 4, 16 * stepMessages, 8
	after = r.Through
	for length, dense := shortest, false; n > 0; length = min(2*length, longest) {
		stretch := r
		if dense { // then counting seqs does as well as the index, which is slow for many subjects
			stretch.After = max(r.After, r.Through-min(r.Through, uint64(length)))
		} else if stretch.After, err = s.store.Last(r, length); err != nil {
			return 0, false, err
		}
		if stretch.After >= r.Through {
			break
		}

		var seqs []uint64
		seenBefore := s.seen
		if capped, err = s.each(stretch, func(seq uint64) { seqs = append(seqs, seq) }); capped || err != nil {
			break
		}
		if newest := seqs[max(len(seqs)-n, 0):]; len(newest) > 0 {
			after, n = newest[0]-1, n-len(newest)
		}
		dense = sparsest*uint64(s.seen-seenBefore) >= stretch.Through-stretch.After
		r.Through = stretch.After
	}
	return after, capped, err
}

// count returns how many messages of r pass. If it is capped, there may be more.
func (s *search) count(r history.Range) (n int, capped bool, err error) {
	if s.where != nil {
		capped, err = s.each(r, func(uint64) { n++ })
		return n, capped, err
	}
	tally := history.Tally{Range: r}
	for r.After < r.Through && !tally.Done() && err == nil {
		if err = s.pause(); err == nil {
			err = s.store.Count(&tally)
		}
	}
	return tally.Total, false, err
}
