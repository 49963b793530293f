package model

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// An event is one acknowledged message, or a snapshot that a power loss took back.
type event struct {
	subject  subject.Subject
	seq      uint64
	value    int // unique to a publish; zero for none, as after a deletion
	retained bool
	size     int // logical bytes, as history counts them
}

// A ledger is the events in the order that they took effect, which the driver knows
// because it waits for each answer. "At n" means after the first n events.
type ledger struct {
	events    []event
	bySeq     []event // the guaranteed ones; seq 1 is first
	lastValue int
	floors    map[uint64]uint64 // what highestFloor has returned
}

func (l *ledger) add(e event) {
	l.events = append(l.events, e)
	if e.seq != 0 {
		l.bySeq = append(l.bySeq, e)
	}
}

func (l *ledger) headAt(n int) (head uint64) {
	for _, e := range l.events[:n] {
		head = max(head, e.seq)
	}
	return head
}

// find returns the moment just after the message in f took effect, or zero if it never did.
func (l *ledger) find(f testkit.Frame) int {
	value := valueOf(f)
	return 1 + slices.IndexFunc(l.events, func(e event) bool { return e.seq == f.Seq && e.value == value })
}

// values returns every snapshot that a subject had from one moment through another, in order.
func (l *ledger) values(s subject.Subject, from, through int) []int {
	values := []int{0}
	for n, e := range l.events[:through] {
		switch {
		case e.subject != s || !e.retained:
		case n < from:
			values[0] = e.value
		default:
			values = append(values, e.value)
		}
	}
	return values
}

// trimmedAlone reports whether the count limit had removed the message with this seq by the given head.
func (l *ledger) trimmedAlone(seq, head uint64) bool {
	s := l.bySeq[seq-1].subject
	later := 0
	for _, e := range l.bySeq[seq:head] {
		if e.subject == s {
			later++
		}
	}
	return subject.Pattern(LimitedPattern).Match(s) && later >= LimitedMessages
}

// mayBeTrimmed reports whether any limit can have removed the message with this seq by the given head.
func (l *ledger) mayBeTrimmed(seq, head uint64) bool {
	i := slices.IndexFunc(tenants, func(p subject.Pattern) bool { return p.Match(l.bySeq[seq-1].subject) })
	if i < 0 {
		return seq <= l.highestFloor(head) || l.trimmedAlone(seq, head)
	}
	bytes := 0
	for _, e := range l.bySeq[seq-1 : head] {
		if tenants[i].Match(e.subject) {
			bytes += e.size
		}
	}
	return bytes > BudgetBytes
}

// highestFloor returns the highest seq that history's byte limit can have removed by the given head.
// The tenants are too light to lose anything to it.
func (l *ledger) highestFloor(head uint64) (floor uint64) {
	if floor, ok := l.floors[head]; ok {
		return floor
	}
	kept, bytes := map[subject.Subject][]uint64{}, 0
	present := make([]bool, head+1)
	for _, e := range l.bySeq[:head] {
		if tenants.Match(e.subject) {
			continue
		}
		present[e.seq], kept[e.subject] = true, append(kept[e.subject], e.seq)
		bytes += e.size
		own := kept[e.subject]
		if subject.Pattern(LimitedPattern).Match(e.subject) && len(own) > LimitedMessages {
			present[own[len(own)-LimitedMessages-1]] = false
			bytes -= l.bySeq[own[len(own)-LimitedMessages-1]-1].size
		}
		// A sweep may run at any head, and takes the oldest until the rest fit.
		for seq, excess := uint64(1), bytes+len(tenants)*BudgetBytes-HistoryBytes; excess > 0; seq++ {
			if present[seq] {
				floor, excess = max(floor, seq), excess-l.bySeq[seq-1].size
			}
		}
	}
	l.floors[head] = floor
	return floor
}

// A payload is the data of the driver's messages.
type payload struct {
	Value   int    `json:"value"`
	Padding string `json:"padding"`
}

// valueOf returns the value in a message, or zero for a deletion.
func valueOf(f testkit.Frame) int {
	var p payload
	if !f.Deleted && json.Unmarshal(f.Data, &p) != nil {
		return -1
	}
	return p.Value
}

// confirm returns an error unless f is the guaranteed message that was acknowledged with its seq.
func (l *ledger) confirm(f testkit.Frame) error {
	if f.Seq == 0 || f.Seq > uint64(len(l.bySeq)) {
		return fmt.Errorf("%s has a seq that was never acknowledged", f)
	}
	e := l.bySeq[f.Seq-1]
	if f.Subject != string(e.subject) || valueOf(f) != e.value || e.retained != (f.Retained == nil) {
		return fmt.Errorf("%s was acknowledged as %+v", f, e)
	}
	return nil
}
