// Package consumer decides what becomes of a consumer's messages: who gets which, when one comes back,
// and when it is dead. Time comes in with each entry and jitter is a hash, so the same entries give the
// same state on every node.
//
// A message starts out unread, in a [queue.Backlog]. Dealt to a worker, it is in flight. If it comes back
// or has to wait for another, it is opened: it has a record of its own until it is settled. Only those in flight
// are in memory. Nothing is done for a consumer until a worker claims or an admin asks, and each
// entry does a bounded amount of work.
package consumer

import (
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// These bound the work of one entry. Nodes must agree on them.
const (
	entryBudget queue.Budget = 1024
	recordWork               = 4 // of opening a message, or of changing an open one
	dealBytes                = 1 << 20
)

// A consumer is the state of one consumer.
type consumer struct {
	table    *Table
	settings *consume.Settings // never changed in place
	progress
	chores  chores
	backlog queue.Backlog
	opened  opened
	flights flights
	changed bool

	refusals uint32 // not stored, and nothing that apply does may depend on it
}

// progress is a consumer's counts.
type progress struct {
	deliveries uint64
	owner      uint64 // the one worker of an exclusive consumer, once there is one
	acked      uint64
	dropped    uint64
	cancelled  uint64
	told       uint64 // of the dropped, to workers
	deaths     uint64 // the Number of its latest dead letter
	dead       span

	sifted  uint64 // the seq through which it has looked for what was superseded
	sifting uint64 // the same, once the pass that is under way has ended; or zero

	shedding bool // it has sifted, and is dropping what is still too much

	bytes int64 // of the messages that it has read and still keeps
	grace int64 // what it may have beyond max_bytes, since it found that much in history
	text  int64 // the length of the errors in its records
}

// A span counts some records that are filed by seq.
type span struct {
	count uint64
	from  uint64 // none is before this, so a search need not step over the deleted ones
}

func (s *span) add(seq uint64) {
	if s.count == 0 || seq < s.from {
		s.from = seq
	}
	s.count++
}

// A Message is one that a consumer has read, and not yet acknowledged.
type Message struct {
	Seq                     uint64
	Epoch                   uint64 // with the seq, its id
	Subject                 subject.Subject
	Size                    int64
	Time                    int64 // when the consumer could first have it
	ExpiresAt               int64
	Rank                    message.Rank
	AtLeastOnce, AtMostOnce bool // see [queue.Entry]
	Redriven                bool // it stands outside its subject's order

	Attempts uint64 // that count against max_attempts
	Error    string // of the last failed attempt
	Worker   uint64 // that has it, or had it last
	Receipt  uint64 // the number of its last delivery
	Until    int64  // the end of its timeout or its backoff; zero if it has neither

	erased   bool   // it stands for an entry whose message has gone, and is never stored
	reported bool   // it has a row in its delivery report
	suspect  bool   // it was in hand when a worker failed, so it goes out alone
	excuses  uint64 // the attempts that do not count, since they failed through no fault of the message
	timeouts uint64 // the attempts that its last worker has spent by silence

	linked        bool   // it is among the messages of its subject that go out in order
	before, after uint64 // its neighbours there
}

// excuse takes attempts off the count.
func (m *Message) excuse(n uint64) {
	m.Attempts, m.excuses = m.Attempts-n, m.excuses+n
}

func messageOf(e *queue.Entry) *Message {
	return &Message{
		Seq: e.Seq, Subject: e.Subject, Size: e.Size, Time: e.Time, ExpiresAt: e.ExpiresAt, Rank: e.Rank, erased: e.Erased,
		AtLeastOnce: e.AtLeastOnce, AtMostOnce: e.AtMostOnce,
	}
}

// A Letter is a dead letter.
type Letter struct {
	Message
	Reason consume.Reason
	Died   int64
	Number uint64 // in the order of dying; zero if it died at the first feature level
}

func (c *consumer) id() uint64 {
	return c.backlog.Owner
}

func (c *consumer) address(kind history.Kind, seq uint64) history.Address {
	return history.Address{Kind: kind, Owner: c.id(), A: seq}
}

func limitsOf(s *consume.Settings) queue.Limits {
	limits := queue.Limits{MaxAgeMS: int64(s.MaxAge)}
	if s.WhenFull == consume.Drop {
		limits.MaxBytes = s.MaxBytes
	}
	return limits
}

// exhausted reports whether a message has had all its attempts.
func (c *consumer) exhausted(m *Message) bool {
	return m.Attempts >= c.settings.MaxAttempts && !c.settings.ForMQTT()
}

// allowance returns the bytes that its backlog may have.
func (c *consumer) allowance() int64 {
	if c.settings.ForMQTT() && !c.settings.Exclusive { // a share group's members answer for what they have been dealt
		return c.settings.MaxBytes + c.grace
	}
	return c.settings.MaxBytes + c.grace - c.bytes
}

// excess returns the bytes that it has to drop, unless it has nothing that it could.
func (c *consumer) excess() int64 {
	if c.settings.WhenFull != consume.Drop {
		return 0
	}
	unread := c.backlog.Unread()
	if unread.Count+c.opened.all.count+c.dead.count == 0 {
		return 0
	}
	return max(0, c.bytes+unread.Bytes-c.settings.MaxBytes)
}

// overfull reports whether it is time to drop. That waits for some slack if it would begin with sifting.
func (c *consumer) overfull() bool {
	excess := c.excess()
	return excess > 0 && (c.shedding || c.sifting != 0 || excess > queue.Slack(c.settings.MaxBytes) || !c.unsifted())
}

// busy reports whether it has work to do that must not wait for a worker.
func (c *consumer) busy() bool {
	return c.chores != chores{} || c.backlog.Closing()
}

// footprint estimates the bytes of its records.
func (c *consumer) footprint() int64 {
	return c.text + RecordBytes*int64(4+c.opened.all.count+c.dead.count+uint64(len(c.flights.bySeq)))
}

// RecordBytes is about what a record takes in the store, with those that go with it.
const RecordBytes = 128
