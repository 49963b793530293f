package consumer

import (
	"fmt"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// opened counts a consumer's opened messages. They are in the store, with two indexes:
// of those that could go out now, and of those to which something happens at a time.
type opened struct {
	all    span
	ready  [classes]span
	alarms uint64
	alarm  int64 // none is earlier
}

// A class orders the ready messages: by rank, and within a rank the suspects first.
type class uint8

const (
	classes  = 6
	notReady = class(classes)
)

func classOf(rank message.Rank, suspect bool) class {
	return class(2*record.RankCode(rank) + record.Flags(!suspect))
}

func (c class) suspect() bool {
	return c%2 == 0
}

// firstReady returns the first class that has a message, or notReady.
func (o *opened) firstReady() class {
	for c := range notReady {
		if o.ready[c].count > 0 {
			return c
		}
	}
	return notReady
}

// A filed message is an opened one, with where the indexes have it.
type filed struct {
	Message
	class class
	alarm int64
}

// openedStore reads and writes the opened messages of one consumer.
type openedStore struct {
	*opened
	consumer *consumer
	batch    *history.Batch
}

// find returns an opened message, or nil.
func (s openedStore) find(seq uint64) (f *filed) {
	if s.all.count > 0 {
		s.batch.Get(s.consumer.address(history.Opened, seq), func(r *record.Reader) { f = readFiled(r, seq) })
	}
	return f
}

// expect is find for a message that another record names. It returns nil only if the batch has failed.
func (s openedStore) expect(seq uint64) *filed {
	f := s.find(seq)
	if f == nil {
		s.batch.Fail(fmt.Errorf("the record of message %d of consumer %d is missing", seq, s.consumer.id()))
	}
	return f
}

// add opens a message.
func (s openedStore) add(m *Message) {
	s.all.add(m.Seq)
	s.batch.Pin(m.Seq)
	s.replace(&filed{class: notReady}, m)
}

// replace stores m in place of what it was before, and files it as the settings now ask.
func (s openedStore) replace(old *filed, m *Message) {
	settings := s.consumer.settings
	f := &filed{Message: *m, class: notReady, alarm: queue.Earliest(m.Until, m.ExpiresAt)}
	if settings.MaxAge != 0 {
		f.alarm = queue.Earliest(f.alarm, m.Time+int64(settings.MaxAge))
	}
	if s.consumer.exhausted(m) { // as the first feature level leaves some
		f.alarm = queue.AtOnce
	}
	switch {
	case m.Until != 0 || m.before != 0:
	case settings.ByPriority:
		f.class = classOf(m.Rank, m.suspect)
	default:
		f.class = classOf(message.NormalRank, m.suspect)
	}
	s.refile(m.Seq, old, f)
	s.batch.Put(s.consumer.address(history.Opened, m.Seq), f)
}

func (s openedStore) remove(f *filed) {
	s.all.count--
	s.refile(f.Seq, f, &filed{class: notReady})
	s.batch.Remove(s.consumer.address(history.Opened, f.Seq))
	s.batch.Unpin(f.Seq)
}

func (s openedStore) refile(seq uint64, from, to *filed) {
	s.consumer.text += int64(len(to.Error) - len(from.Error))
	if from.class != to.class && from.class != notReady {
		s.ready[from.class].count--
		s.batch.Remove(s.readyAddress(from.class, seq))
	}
	if from.class != to.class && to.class != notReady {
		s.ready[to.class].add(seq)
		s.batch.Put(s.readyAddress(to.class, seq), nil)
	}
	if from.alarm != to.alarm && from.alarm != 0 {
		s.alarms--
		s.batch.Remove(s.alarmAddress(from.alarm, seq))
	}
	if s.alarms == 0 {
		s.alarm = 0
	}
	if from.alarm != to.alarm && to.alarm != 0 {
		s.alarms++
		s.alarm = queue.Earliest(s.alarm, to.alarm)
		s.batch.Put(s.alarmAddress(to.alarm, seq), nil)
	}
}

func (s openedStore) readyAddress(c class, seq uint64) history.Address {
	return history.Address{Kind: history.Ready, Owner: s.consumer.id(), A: uint64(c), B: seq}
}

func (s openedStore) alarmAddress(time int64, seq uint64) history.Address {
	return history.Address{Kind: history.Alarm, Owner: s.consumer.id(), A: uint64(time), B: seq}
}

// oldestReady returns the first of a class that has some.
func (s openedStore) oldestReady(c class) *filed {
	ready := &s.ready[c]
	s.batch.Walk(s.readyAddress(c, ready.from), func(at history.Address, _ *record.Reader) bool {
		ready.from = at.B
		return false
	})
	return s.expect(ready.from)
}

// oldest returns the first of all, if there are any.
func (s openedStore) oldest() *filed {
	s.batch.Walk(s.consumer.address(history.Opened, s.all.from), func(at history.Address, _ *record.Reader) bool {
		s.all.from = at.A
		return false
	})
	return s.expect(s.all.from)
}

// due returns the seqs of up to n messages whose alarm is due.
func (s openedStore) due(now int64, n int) (seqs []uint64) {
	if s.alarm == 0 || s.alarm > now {
		return nil
	}
	s.batch.Walk(s.alarmAddress(s.alarm, 0), func(at history.Address, _ *record.Reader) bool {
		s.alarm = int64(at.A)
		more := s.alarm <= now && len(seqs) < n
		if more {
			seqs = append(seqs, at.B)
		}
		return more
	})
	return seqs
}
