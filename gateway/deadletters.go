package gateway

import (
	"context"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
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

// Revisit redrives or purges dead letters, in steps, and returns how many.
func (g *Gateway) Revisit(ctx context.Context, name string, which protocol.Selection, redrive bool) (n int, err error) {
	id, _, err := g.readConsumer(ctx, name)
	if err != nil {
		return 0, err
	}
	commit := func(seqs []uint64) error {
		outcome, err := g.commit(ctx, entry.Revisit{Consumer: id, Time: clock.Millis(), Redrive: redrive, Seqs: seqs})
		n += outcome.Changed
		return err
	}
	for seqs := range slices.Chunk(which.Seqs, sweepStep) {
		if err := commit(seqs); err != nil {
			return n, err
		}
	}
	// One pass, so that a message that dies again at once is not redriven for ever.
	for after, through := uint64(0), g.Seq(); which.All && err == nil; {
		var seqs []uint64
		err = g.store.DeadLetters(id, after, through, func(_ *record.Reader, m *message.Message) bool {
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
			case letter == nil:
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
