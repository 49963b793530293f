package state

import (
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/record"
)

func (g *group) redriveOrPurge(e entry.DeadLetterAction) (outcome entry.Outcome) {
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
