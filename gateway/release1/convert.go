package release1

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
)

// Convert moves all consumers of the first level into the records of package consumer. Each of its batches
// removes what it has moved, so it needs little free disk, and after a crash it goes on to the same result.
func Convert(store *history.Store) error {
	old, err := Load(store)
	if err != nil || len(old.byID) == 0 {
		return err
	}
	table, err := consumer.Load(store)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(old.byID)) {
		c := conversion{Consumer: old.byID[id], engine: old, store: store, table: table}
		c.open = slices.Sorted(maps.Keys(c.Consumer.open))
		for done := false; !done; {
			if done, err = c.step(); err != nil {
				return fmt.Errorf("convert the consumer %q: %w", c.Settings.Name, err)
			}
		}
	}
	return nil
}

// A conversion moves one consumer: its open messages, then its dead letters, and then the unread.
type conversion struct {
	*Consumer
	engine *Engine
	store  *history.Store
	table  *consumer.Table

	open       []uint64 // those that are left
	lastLetter uint64

	// These belong to the step.
	batch  *history.Batch
	legacy consumer.Legacy
	room   int64
}

// step commits one batch.
func (c *conversion) step() (done bool, err error) {
	const batchBytes = 16 << 20
	c.batch, c.room = c.store.Begin(), batchBytes
	c.legacy = consumer.Legacy{ID: c.ID, Settings: c.Settings, Deliveries: c.Deliveries, Owner: c.Owner, Acked: c.Acked, Dropped: c.Dropped}
	if c.Settings.HasSink() { // this is the default now, and the settings do not say whether false was chosen
		c.legacy.Settings.Ordered = true
	}
	c.moveOpen()
	err = c.moveLetters()
	c.moveUnread()

	c.table.Begin(c.batch)
	c.table.Adopt(&c.legacy)
	c.table.End()
	if done = c.room > 0; done {
		c.batch.Release1.RemoveConsumer(c.ID)
	} else {
		c.batch.Release1.Put(c.ID, history.Progress, 0, &c.Progress)
	}
	if err != nil {
		c.batch.Fail(err)
	}
	_, err = c.batch.Commit()
	return done, err
}

// take returns a message, and turns the consumer's copy, if it has one, into the one that all consumers share.
func (c *conversion) take(seq uint64, copied bool) (taken message.Message) {
	const work = 1 << 10 // so that a batch has a bounded number of small ones too
	c.batch.Release1.Message(c.ID, seq, copied, func(m *message.Message) {
		taken = *m
		taken.Data = bytes.Clone(m.Data)
	})
	if copied {
		c.batch.Restore(&taken)
		c.batch.Release1.Remove(c.ID, history.Copies, seq)
	}
	c.room -= work + taken.Size()
	return taken
}

func (c *conversion) moveOpen() {
	for ; len(c.open) > 0 && c.room > 0; c.open = c.open[1:] {
		m := c.Open(c.open[0])
		c.legacy.Open = append(c.legacy.Open, messageOf(m, new(c.take(m.Seq, m.Copied))))
		c.batch.Release1.Remove(c.ID, history.Unsettled, m.Seq)
	}
}

func (c *conversion) moveLetters() error {
	if c.room <= 0 {
		return nil
	}
	return c.Letters(c.store, c.lastLetter, func(l *consumer.Letter, _ *message.Message) bool {
		c.take(l.Seq, true)
		c.lastLetter, c.legacy.Letters = l.Seq, append(c.legacy.Letters, *l)
		c.batch.Release1.Remove(c.ID, history.DeadLetters, l.Seq)
		return c.room > 0
	})
}

func (c *conversion) moveUnread() {
	c.engine.batch = c.batch
	for c.Unread > 0 && c.room > 0 {
		found := c.engine.unread(c.Consumer, c.Cursor, int(min(c.Unread, step)))
		if len(found) == 0 {
			c.batch.Fail(errors.New("its unread messages are missing"))
			return
		}
		for ; len(found) > 0 && c.room > 0; found = found[1:] {
			c.legacy.Unread = append(c.legacy.Unread, c.take(found[0].Seq, found[0].Copied))
			c.Cursor, c.Unread = found[0].Seq, c.Unread-1
		}
	}
}

func messageOf(m *Message, stored *message.Message) consumer.Message {
	return consumer.Message{
		Seq: m.Seq, Epoch: m.Epoch, Subject: m.Subject, Size: m.Size, Time: stored.Time, ExpiresAt: m.ExpiresAt, Redriven: m.Redriven,
		Attempts: m.Attempts, Error: m.Error, Worker: m.Worker, Receipt: m.Receipt, Until: m.Until,
	}
}

func letterOf(e *Ending, stored *message.Message) consumer.Letter {
	return consumer.Letter{Message: messageOf(&e.Message, stored), Reason: e.Reason, Died: e.Time}
}
