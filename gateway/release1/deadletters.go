package release1

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

func (g *Engine) redriveOrPurge(e entry.DeadLetterAction) (outcome entry.Outcome) {
	outcome.Err = g.change(e.Consumer, func(c *Consumer) {
		for _, seq := range e.Seqs {
			switch letter := g.deadLetter(c, seq); {
			case letter == nil:
			case !e.Redrive:
				g.purge(c, letter, false)
				outcome.Changed++
			case c.Redrive(e.Time, letter):
				g.batch.Release1.Remove(c.ID, history.DeadLetters, seq)
				outcome.Changed++
			}
		}
	})
	return outcome
}

// deadLetter returns the one with the given seq, or nil.
func (g *Engine) deadLetter(c *Consumer, seq uint64) (letter *Ending) {
	if c.DeadLetters > 0 {
		g.batch.Release1.Get(c.ID, history.DeadLetters, seq, func(r *record.Reader) { letter = new(ReadEnding(r, seq)) })
	}
	return letter
}

func (g *Engine) purge(c *Consumer, letter *Ending, acked bool) {
	c.Purge(letter, acked)
	g.batch.Release1.Remove(c.ID, history.DeadLetters, letter.Seq)
	g.batch.Release1.Remove(c.ID, history.Copies, letter.Seq)
}
