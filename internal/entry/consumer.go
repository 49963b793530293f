package entry

import (
	"cmp"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/subject"
)

// Entries name a consumer by an id that is never reused, so none that is late reaches
// a new consumer of the same name. They do nothing to one that is gone.

// Define creates a consumer, or changes its settings.
type Define struct {
	Settings consume.Settings
	If       Condition
}

// A Condition says when a [Define] takes effect. Otherwise it does nothing, and does not fail.
type Condition uint8

// The conditions.
const (
	Always       Condition = iota
	Absent                 // no consumer has the name
	SameTemplate           // the consumer exists, and follows the template of the settings
)

// Remove deletes a consumer with all that it holds.
type Remove struct {
	Name string
}

// Hold lengthens the hold on a consumer's sink or, if it is zero, lifts it.
type Hold struct {
	Consumer uint64
	URL      string // of the webhook that asked; a consumer that has another by now is not held
	consume.Hold
}

// Join announces a worker, which takes an exclusive consumer from all others.
type Join struct {
	Consumer uint64
	Time     int64
	Worker   uint64
}

// Leave fails the deliveries that a worker holds or, if Worker is zero, that any does.
type Leave struct {
	Consumer uint64
	Time     int64
	Worker   uint64
}

// A Claim brings a consumer up to a time, ending the timeouts, backoffs and expiries that
// are due, and then deals messages to the workers. Apply chooses which. A claim without
// workers also looks for expired messages that no worker has come to yet.
type Claim struct {
	Consumer uint64
	Time     int64
	Workers  []Worker
}

// A Worker is ready for messages, up to Limit in flight.
type Worker struct {
	ID    uint64 // random, and never zero
	Limit int
}

// Settle carries out a worker's verdict. If that is the first ack of its message,
// Publish takes effect with it; otherwise Publish does nothing.
type Settle struct {
	consume.Answer
	Time    int64
	Publish Publish
}

// Acks are several of one consumer, each of which does what a [Settle] would that has no reply and publishes nothing.
type Acks struct {
	Time     int64
	Receipts []consume.Receipt // at least one
}

// OfAck returns the outcome of one of the receipts of [Acks].
func (o *Outcome) OfAck(index int) Outcome {
	err, unchanged := o.Unchanged[index]
	if unchanged || o.Err != nil {
		return Outcome{Err: cmp.Or(o.Err, err)}
	}
	return Outcome{Changed: 1}
}

// A DeadLetterAction redrives or purges dead letters.
type DeadLetterAction struct {
	Consumer uint64
	Time     int64
	Redrive  bool
	Seqs     []uint64
	Before   uint64 // unless it is zero, a letter with this number or a higher one is left alone
}

// Tidy does a step of what the consumers need by a time, and no worker asks for: it releases delayed
// messages, drops what is too old or too much, and finishes changes that were too large for one entry.
type Tidy struct {
	Time int64
}

// ForgetReports removes some of the oldest delivery reports, of those that are older than Before or beyond MaxBytes.
type ForgetReports struct {
	Before   int64
	MaxBytes int64
}

// ForgetSuperseded forgets that patterns were superseded, each unless that has happened again after its seq.
type ForgetSuperseded struct {
	Through map[subject.Pattern]uint64
}

// Size implements [Entry].
func (ForgetReports) Size() int64 { return smallSize }

// Size implements [Entry].
func (f ForgetSuperseded) Size() int64 {
	return smallSize + int64(len(f.Through))*(subject.MaxBytes+12)
}

// Size implements [Entry].
func (Tidy) Size() int64 { return smallSize }

// Size implements [Entry].
func (d Define) Size() int64 { return smallSize + int64(len(AppendSettings(nil, d.Settings))) }

// Size implements [Entry].
func (r Remove) Size() int64 { return smallSize + int64(len(r.Name)) }

// Size implements [Entry].
func (h Hold) Size() int64 { return smallSize + int64(len(h.URL)+len(h.Cause)) }

// Size implements [Entry].
func (Join) Size() int64 { return smallSize }

// Size implements [Entry].
func (Leave) Size() int64 { return smallSize }

// Size implements [Entry].
func (c Claim) Size() int64 { return smallSize + 20*int64(len(c.Workers)) }

// Size implements [Entry]. A verdict that may make a dead letter weighs more, so that a group copies few messages.
func (s Settle) Size() int64 {
	if s.Verdict == consume.Nack || s.Verdict == consume.Reject {
		return 8 << 10
	}
	return smallSize + int64(len(s.Error)+len(s.Reply)) + s.Publish.Size()
}

// Size implements [Entry].
func (a Acks) Size() int64 { return smallSize * int64(len(a.Receipts)) }

// Size implements [Entry].
func (r DeadLetterAction) Size() int64 { return smallSize + 10*int64(len(r.Seqs)) }
