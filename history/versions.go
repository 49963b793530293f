package history

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// versions are changes of snapshots, in order.
type versions struct {
	list     []version
	records  []byte
	distinct int    // how many at the start of list are known to be of different subjects
	replaced int    // how many have been dropped
	from     uint64 // the seq of the first that is a message in history, or zero
	due      bool   // history could not give them all back
}

type version struct {
	subject    subject.Subject
	start, end int // of its record; a deletion has none
}

// add returns the record of m, which is valid until the next call.
func (vs *versions) add(m *message.Message) []byte {
	start := len(vs.records)
	vs.records = record.AppendMessage(record.AppendUints(vs.records, m.Seq), m)
	encoded := vs.records[start:]
	v := version{subject: m.Subject, start: start, end: len(vs.records)}
	if m.Deleted {
		v.end = start
	}
	vs.list = append(vs.list, v)
	vs.from, vs.due = cmp.Or(vs.from, m.Seq), vs.due || m.Seq == 0 || m.Append
	return encoded
}

// bytes returns about how much memory they take.
func (vs *versions) bytes() int {
	const perVersion = 32
	return len(vs.records) + perVersion*len(vs.list)
}

func (vs *versions) join(later *versions) {
	offset := len(vs.records)
	for _, v := range later.list {
		vs.list = append(vs.list, version{v.subject, v.start + offset, v.end + offset})
	}
	vs.records = append(vs.records, later.records...)
	vs.from, vs.due = cmp.Or(vs.from, later.from), vs.due || later.due
}

// needAny reports whether some of the messages may be needed to recover the snapshots.
func (vs *versions) needAny(messages []Posting) bool {
	return vs.from != 0 && slices.ContainsFunc(messages, func(p Posting) bool { return p.Seq >= vs.from })
}

// dropReplaced leaves only the last version of each subject.
func (vs *versions) dropReplaced() {
	if len(vs.list) == vs.distinct {
		return
	}
	seen, first := make(map[subject.Subject]struct{}, vs.distinct), len(vs.list)
	for _, v := range slices.Backward(vs.list) {
		if _, replaced := seen[v.subject]; !replaced {
			seen[v.subject] = struct{}{}
			first--
			vs.list[first] = v
		}
	}
	vs.list, vs.distinct, vs.replaced = slices.Delete(vs.list, 0, first), len(seen), vs.replaced+first

	kept := vs.records[:0]
	for i, v := range vs.list {
		vs.list[i].start = len(kept)
		kept = append(kept, vs.records[v.start:v.end]...)
		vs.list[i].end = len(kept)
	}
	vs.records = kept
}

// writeLatest puts the last version of each subject into the batch, in the order that Pebble takes fastest. Only reset may follow.
func (vs *versions) writeLatest(batch *pebble.Batch) (err error) {
	vs.dropReplaced()
	slices.SortFunc(vs.list, func(a, b version) int { return cmp.Compare(a.subject, b.subject) })

	var key []byte
	for _, v := range vs.list {
		key = appendSubjectKey(key[:0], tableSnapshots, v.subject)
		if v.start == v.end {
			err = errors.Join(err, batch.Delete(key, nil))
		} else {
			err = errors.Join(err, batch.Set(key, vs.records[v.start:v.end], nil))
		}
	}
	return err
}

func (vs *versions) reset() {
	clear(vs.list)
	*vs = versions{list: vs.list[:0], records: vs.records[:0]}
}
