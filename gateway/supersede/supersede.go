// Package supersede knows which messages have been cancelled by a later one.
//
// A publish that supersedes a pattern only leaves a mark, with its own seq. So it costs the same however
// many messages and consumers that concerns. Each consumer checks the marks before it delivers a message.
//
// Like the rest of apply, it has no clock and takes no lock.
package supersede

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Marks has the newest mark of each pattern. The zero value is empty.
type Marks struct {
	byPattern map[subject.Pattern]*mark
	index     subject.Index[*mark]
	newest    uint64  // no mark has a higher seq
	matched   []*mark // scratch space
}

// A mark cancels the messages of its pattern that are before its seq.
type mark struct {
	pattern subject.Pattern
	seq     uint64
	time    int64
}

// AppendTo appends the stored form, which is part of the store's format.
func (m *mark) AppendTo(dst []byte) []byte {
	return record.AppendUints(dst, m.seq, uint64(m.time))
}

func readMark(r *record.Reader, pattern string) *mark {
	return &mark{subject.Pattern(pattern), r.Uint(), r.Int()}
}

func newestAddress(p subject.Pattern) history.Address {
	return history.Address{Kind: history.Superseded, Name: string(p)}
}

// logAddress files the earlier marks of a pattern too, which tell when a message was first cancelled.
func logAddress(p subject.Pattern, seq uint64) history.Address {
	hash := sha256.Sum256([]byte(p))
	return history.Address{Kind: history.Superseding, Owner: binary.BigEndian.Uint64(hash[:]) >> 1, A: seq, Name: string(p)}
}

// Load reads the marks of a store.
func (ms *Marks) Load(store *history.Store) error {
	return store.Each(history.Superseded, func(at history.Address, r *record.Reader) { ms.put(readMark(r, at.Name)) })
}

// Store writes them all. It is for a repair.
func (ms *Marks) Store(b *history.Batch) {
	for p, m := range ms.byPattern {
		b.Put(newestAddress(p), m)
	}
}

func (ms *Marks) put(m *mark) {
	ms.newest = max(ms.newest, m.seq)
	if old := ms.byPattern[m.pattern]; old != nil {
		*old = *m
		return
	}
	if ms.byPattern == nil {
		ms.byPattern = map[subject.Pattern]*mark{}
	}
	ms.byPattern[m.pattern] = m
	ms.index.Add(m.pattern, m)
}

// Add cancels the messages of a pattern that are before seq. [ForgetLog] must follow some day.
func (ms *Marks) Add(b *history.Batch, p subject.Pattern, seq uint64, time int64) {
	m := &mark{p, seq, time}
	ms.put(m)
	b.Put(newestAddress(p), m)
	b.Put(logAddress(p, seq), m)
}

// ForgetLog forgets when a mark was made. What it cancels stays cancelled.
func ForgetLog(b *history.Batch, p subject.Pattern, seq uint64) {
	b.Remove(logAddress(p, seq))
}

// Forget removes the mark of a pattern, unless it is past seq.
func (ms *Marks) Forget(b *history.Batch, p subject.Pattern, seq uint64) {
	if m := ms.byPattern[p]; m != nil && m.seq <= seq {
		delete(ms.byPattern, p)
		ms.index.Remove(p, m)
		b.Remove(newestAddress(p))
	}
}

// Erase goes on from an address to remove the marks that cancel only what the batch condemns.
func (ms *Marks) Erase(b *history.Batch, at *history.Address, budget *queue.Budget) (done bool) {
	done = true
	b.Walk(*at, func(found history.Address, r *record.Reader) bool {
		if *budget <= 0 {
			*at, done = found, false
			return false
		}
		budget.Spend(2)
		if m := readMark(r, found.Name); b.Erasing.CondemnsAll(m.pattern, m.seq) {
			ms.Forget(b, m.pattern, m.seq)
		}
		return true
	})
	return done
}

// Len returns how many patterns have a mark.
func (ms *Marks) Len() int {
	return len(ms.byPattern)
}

// HasAll reports whether each of the patterns has one.
func (ms *Marks) HasAll(patterns subject.Set) bool {
	return !slices.ContainsFunc(patterns, func(p subject.Pattern) bool { return ms.byPattern[p] == nil })
}

// Through returns the seqs of the marks that are not past the given one.
func (ms *Marks) Through(seq uint64) map[subject.Pattern]uint64 {
	found := map[subject.Pattern]uint64{}
	for p, m := range ms.byPattern {
		if m.seq <= seq {
			found[p] = m.seq
		}
	}
	return found
}

// cancelling returns the marks that cancel a message. They are valid until the next call.
func (ms *Marks) cancelling(name subject.Subject, seq uint64) []*mark {
	if seq >= ms.newest {
		return nil
	}
	ms.matched = slices.DeleteFunc(ms.index.Match(ms.matched[:0], name), func(m *mark) bool { return m.seq <= seq })
	return ms.matched
}

// Cancelled reports whether a message is.
func (ms *Marks) Cancelled(name subject.Subject, seq uint64) bool {
	return len(ms.cancelling(name, seq)) > 0
}

// CancelledAt returns when a message was first cancelled, or zero. It may walk the records.
func (ms *Marks) CancelledAt(records history.Records, name subject.Subject, seq uint64) (time int64) {
	for _, m := range ms.cancelling(name, seq) {
		first := m.time
		records.Walk(logAddress(m.pattern, seq+1), func(at history.Address, r *record.Reader) bool {
			if at.Name == string(m.pattern) {
				first = readMark(r, at.Name).time
			}
			return at.Name != string(m.pattern)
		})
		time = queue.Earliest(time, first)
	}
	return time
}

// AnyAfter reports whether a mark past seq may cancel a message of the patterns.
func (ms *Marks) AnyAfter(patterns subject.Set, seq uint64) bool {
	return seq < ms.newest && slices.ContainsFunc(patterns, func(p subject.Pattern) bool {
		return ms.index.AnyOverlapping(p, func(m *mark) bool { return m.seq > seq })
	})
}
