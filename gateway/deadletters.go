package gateway

import (
	"context"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
)

// deadLetterStep bounds the dead letters that one entry redrives or purges.
const deadLetterStep = 2048

// DeadLetters returns a page of a consumer's dead letters, oldest first.
func (cs *Consumers) DeadLetters(ctx context.Context, name string, q wire.PageQuery) (page wire.DeadLetterPage, err error) {
	id, _, err := cs.read(ctx, name)
	if err != nil {
		return page, err
	}
	after, err := strconv.ParseUint("0"+q.After, 10, 63)
	if err != nil {
		return page, fault.Errorf(fault.BadRequest, `"page" is %.60q; it must be the "next_page" of an earlier answer`, q.After)
	}
	bytes := 0
	err = cs.letters(id, after, func(letter *consumer.Letter, m *message.Message) bool {
		if len(page.DeadLetters) == q.Limit || bytes >= listingBytes {
			page.NextPage = new(strconv.FormatUint(after, 10))
			return false
		}
		encoded := push.Encode(m, message.Cursor{})
		page.DeadLetters = append(page.DeadLetters, wire.DeadLetter{
			Message: &encoded, MessageID: message.ID(letter.Epoch, m.Seq),
			Attempts: letter.Attempts, Reason: letter.Reason, Error: letter.Error, Time: letter.Died,
		})
		after, bytes = m.Seq, bytes+encoded.Size()
		return true
	})
	return page, err
}

// letters is [consumer.View.Letters].
func (cs *Consumers) letters(id, after uint64, visit func(*consumer.Letter, *message.Message) bool) error {
	var c consumer.View
	cs.inspector.look(func(consumers consumer.Engine) { c = consumers.Find(id) })
	if c == nil {
		return consumer.ErrGone
	}
	return c.Letters(cs.store, after, visit)
}

var errStaleMark = fault.Errorf(fault.Conflict,
	"the mark is of another consumer, or the server has restarted since it was given; look at the dead letters again, and use the new mark")

// readMarked is read with the mark of the dead letters that it counts.
// While deaths are not numbered, the mark's Next is zero, which is no bound.
func (cs *Consumers) readMarked(ctx context.Context, name string) (consume.Consumer, consume.DeadLetterMark, error) {
	state := cs.hub.State() // first, so that no death after the count goes without a number
	id, c, err := cs.read(ctx, name)
	mark := consume.DeadLetterMark{Epoch: state.Epoch(), Consumer: id}
	if state.Level >= member.Shared {
		mark.Next = c.Deaths + 1
	}
	return c, mark, err
}

// RedriveOrPurge redrives or purges dead letters, in steps, and returns how many.
// It leaves those that have died since the selection's mark or, without one, since it began.
func (cs *Consumers) RedriveOrPurge(ctx context.Context, name string, which wire.Selection, redrive bool) (n int, err error) {
	_, mark, err := cs.readMarked(ctx, name)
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
		outcome, err := journal.Commit(ctx, cs.journal, entry.DeadLetterAction{Consumer: mark.Consumer, Time: clock.Millis(), Redrive: redrive, Seqs: seqs, Before: mark.Next})
		n += outcome.Changed
		return err
	}
	for seqs := range slices.Chunk(which.Seqs, deadLetterStep) {
		if err := commit(seqs); err != nil {
			return n, err
		}
	}
	for after, through := uint64(0), cs.hub.State().Head; which.All && err == nil; {
		var seqs []uint64
		err = cs.letters(mark.Consumer, after, func(_ *consumer.Letter, m *message.Message) bool {
			if m.Seq > through {
				return false
			}
			after, seqs = m.Seq, append(seqs, m.Seq)
			return len(seqs) < deadLetterStep
		})
		if err != nil || len(seqs) == 0 {
			break
		}
		err = commit(seqs)
	}
	return n, err
}
