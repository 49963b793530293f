package gateway

import (
	"context"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/record"
)

// The gateway's methods in this file are for admins, and check no grant.

// DeadLetters returns a page of a consumer's dead letters, oldest first.
func (g *Gateway) DeadLetters(ctx context.Context, name string, q protocol.PageQuery) (page protocol.DeadLetterPage, err error) {
	id, _, err := g.readConsumer(ctx, name)
	if err != nil {
		return page, err
	}
	after, err := strconv.ParseUint("0"+q.After, 10, 63)
	if err != nil {
		return page, protocol.Errorf(protocol.BadRequest, `"page" is %.60q; it must be the "next_page" of an earlier answer`, q.After)
	}
	bytes := 0
	err = g.store.DeadLetters(id, after, g.Seq(), func(stored *record.Reader, m *message.Message) bool {
		if len(page.DeadLetters) == q.Limit || bytes >= listingBytes {
			page.NextPage = new(strconv.FormatUint(after, 10))
			return false
		}
		letter, encoded := consumer.ReadEnding(stored, m.Seq), protocol.Encode(m, protocol.Cursor{})
		page.DeadLetters = append(page.DeadLetters, protocol.DeadLetter{
			Message: &encoded, MessageID: protocol.MessageID(letter.Epoch, m.Seq),
			Attempts: letter.Attempts, Reason: letter.Reason, Error: letter.Error, Time: letter.Time,
		})
		after, bytes = m.Seq, bytes+encoded.Size()
		return true
	})
	return page, err
}

var errStaleMark = protocol.Errorf(protocol.Conflict,
	"the mark is of another consumer, or the server has restarted since it was given; look at the dead letters again, and use the new mark")

// readMarked is readConsumer with the mark of the dead letters that it counts.
// While deaths are not numbered, the mark's Next is zero, which is no bound.
func (g *Gateway) readMarked(ctx context.Context, name string) (protocol.Consumer, protocol.DeadLetterMark, error) {
	state := g.currentState() // first, so that no death after the count goes without a number
	id, c, err := g.readConsumer(ctx, name)
	mark := protocol.DeadLetterMark{Epoch: state.Epoch(), Consumer: id}
	if state.Level >= member.Shared {
		mark.Next = c.Deaths + 1
	}
	return c, mark, err
}

// Revisit redrives or purges dead letters, in steps, and returns how many.
// It leaves those that have died since the selection's mark or, without one, since it began.
func (g *Gateway) Revisit(ctx context.Context, name string, which protocol.Selection, redrive bool) (n int, err error) {
	_, mark, err := g.readMarked(ctx, name)
	if err != nil {
		return 0, err
	}
	if given := which.Mark; given.Next > 0 {
		if given.Epoch != mark.Epoch || given.Consumer != mark.Consumer {
			return 0, errStaleMark
		}
		mark = given
	}
	commit := func(seqs []uint64) error {
		outcome, err := g.commit(ctx, entry.Revisit{Consumer: mark.Consumer, Time: clock.Millis(), Redrive: redrive, Seqs: seqs, Before: mark.Next})
		n += outcome.Changed
		return err
	}
	for seqs := range slices.Chunk(which.Seqs, sweepStep) {
		if err := commit(seqs); err != nil {
			return n, err
		}
	}
	for after, through := uint64(0), g.Seq(); which.All && err == nil; {
		var seqs []uint64
		err = g.store.DeadLetters(mark.Consumer, after, through, func(_ *record.Reader, m *message.Message) bool {
			after, seqs = m.Seq, append(seqs, m.Seq)
			return len(seqs) < sweepStep
		})
		if err != nil || len(seqs) == 0 {
			break
		}
		err = commit(seqs)
	}
	return n, err
}

func (g *group) revisit(e entry.Revisit) (outcome entry.Outcome) {
	outcome.Err = g.change(e.Consumer, func(c *consumer.Consumer) {
		for _, seq := range e.Seqs {
			switch letter := g.deadLetter(c, seq); {
			case letter == nil, e.Before > 0 && letter.Number >= e.Before:
			case !e.Redrive:
				g.purge(c, letter, false)
				outcome.Changed++
			case c.Redrive(e.Time, letter):
				g.batch.Remove(c.ID, history.DeadLetters, seq)
				outcome.Changed++
			}
		}
	})
	return outcome
}

// putDeadLetter stores a new one. Its number tells it from those of an earlier mark, which neither
// its seq nor its time can: messages die in any order, more than once, and by several clocks.
func (g *group) putDeadLetter(c *consumer.Consumer, letter *consumer.Ending) {
	if g.batch.State().Level >= member.Shared {
		c.Deaths++
		letter.Number = c.Deaths
	}
	g.batch.Put(c.ID, history.DeadLetters, letter.Seq, letter)
}

// deadLetter returns the one with the given seq, or nil.
func (g *group) deadLetter(c *consumer.Consumer, seq uint64) (letter *consumer.Ending) {
	if c.DeadLetters > 0 {
		g.batch.Get(c.ID, history.DeadLetters, seq, func(r *record.Reader) { letter = new(consumer.ReadEnding(r, seq)) })
	}
	return letter
}

func (g *group) purge(c *consumer.Consumer, letter *consumer.Ending, acked bool) {
	c.Purge(letter, acked)
	g.batch.Remove(c.ID, history.DeadLetters, letter.Seq)
	g.batch.Remove(c.ID, history.Copies, letter.Seq)
}
