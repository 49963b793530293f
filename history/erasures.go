package history

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Erasures is how far the erasures have come. They are numbered from 1, and pass each point in that order.
type Erasures struct {
	Asked     uint64            // the newest
	Removed   uint64            // nothing of those through this one is left to serve
	Rewritten uint64            // or left in the files of any member
	Nodes     map[string]uint64 // the members whose own files are further than that; never changed in place
	Round     ErasureRound
}

// An ErasureRound removes what some erasures have condemned, in steps. The zero value is none.
type ErasureRound struct {
	Through      uint64 // its last erasure
	Position     uint64 // see [Erasure]
	RequestSteps uint64 // how many steps are left for the open requests
	Stage        uint64
	At           Address // how far the stage has come
}

func (e *Erasures) appendTo(dst []byte) []byte {
	r := &e.Round
	dst = record.AppendUints(dst, e.Asked, e.Removed, e.Rewritten, r.Through, r.Position, r.RequestSteps, r.Stage)
	dst = record.AppendField(record.AppendUints(dst, uint64(r.At.Kind), r.At.Owner, r.At.A, r.At.B), r.At.Name)
	for _, node := range slices.Sorted(maps.Keys(e.Nodes)) {
		dst = record.AppendUints(record.AppendField(dst, node), e.Nodes[node])
	}
	return dst
}

func (e *Erasures) decode(r *record.Reader) error {
	*e = Erasures{Asked: r.Uint(), Removed: r.Uint(), Rewritten: r.Uint(), Nodes: map[string]uint64{}}
	e.Round = ErasureRound{Through: r.Uint(), Position: r.Uint(), RequestSteps: r.Uint(), Stage: r.Uint()}
	e.Round.At = Address{Kind: Kind(r.Uint()), Owner: r.Uint(), A: r.Uint(), B: r.Uint(), Name: string(r.Field())}
	for r.More() {
		node := string(r.Field())
		e.Nodes[node] = r.Uint()
	}
	return nil
}

// An Erasure is the record of one. Once it is removed, the record no longer says whom it was about.
type Erasure struct {
	Number   uint64
	Epoch    uint64 // in which it was asked for
	Time     int64
	Through  uint64      // the newest seq at that time
	Patterns subject.Set // empty once it is removed

	Messages, Snapshots uint64 // removed so far

	// The stream of a cluster has nothing of it past this position of this epoch. Both are zero until it is removed.
	StreamEpoch, Position uint64
}

// The second byte of a key of the erasures' table.
const (
	erasureRecords = 'e' // number: see Erasure
	erasureFresh   = 'f' // subject: see [erasureBatch.SetFresh]
)

func erasureKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{tableErasures, erasureRecords}, number)
}

func freshKey(name subject.Subject) []byte {
	return append([]byte{tableErasures, erasureFresh}, name...)
}

var freshEnd = []byte{tableErasures, erasureFresh + 1}

func readErasure(r *record.Reader, number uint64) *Erasure {
	return &Erasure{
		Number: number, Epoch: r.Uint(), Time: r.Int(), Through: r.Uint(), Messages: r.Uint(), Snapshots: r.Uint(),
		StreamEpoch: r.Uint(), Position: r.Uint(), Patterns: r.Patterns(),
	}
}

// An erasureBatch is the part of a [Batch] that keeps the records of erasures.
type erasureBatch struct{ *changes }

// SetErasures stores how far they have come.
func (b *erasureBatch) SetErasures(e Erasures) {
	b.durable, b.state.Erasures = true, e
	b.set(erasuresKey, e.appendTo(b.scratch[:0]))
}

// PutErasure stores the record of one.
func (b *erasureBatch) PutErasure(e *Erasure) {
	value := record.AppendUints(b.scratch[:0], e.Epoch, uint64(e.Time), e.Through, e.Messages, e.Snapshots, e.StreamEpoch, e.Position)
	b.set(erasureKey(e.Number), record.AppendPatterns(value, e.Patterns))
}

// ForgetErasure removes the record of one.
func (b *erasureBatch) ForgetErasure(number uint64) {
	b.delete(erasureKey(number))
}

// SetFresh notes that whatever snapshot a subject has is newer than the erasures through a number.
func (b *erasureBatch) SetFresh(name subject.Subject, number uint64) {
	b.set(freshKey(name), record.AppendUints(b.scratch[:0], number))
}

// Fresh returns what SetFresh has noted, or zero.
func (b *erasureBatch) Fresh(name subject.Subject) uint64 {
	if !b.peek(freshKey(name)) {
		return 0
	}
	r := record.Reader{Rest: b.scratch}
	return r.Uint()
}

// ForgetFresh looks at up to limit of those notes past a subject, and removes the ones that no later erasure
// than the given one needs. It returns the subject to go on from, or nothing at the end.
func (b *erasureBatch) ForgetFresh(after subject.Subject, through uint64, limit int) (last subject.Subject) {
	b.iterate(append(freshKey(after), 0), freshEnd, func(it *pebble.Iterator) error {
		for it.First(); it.Valid() && last == ""; it.Next() {
			r := recordAt(it)
			if r.Uint() <= through {
				b.delete(it.Key())
			}
			limit--
			if limit == 0 {
				last = subject.Subject(it.Key()[len(freshEnd):])
			}
		}
		return nil
	})
	return last
}

// Erasure returns the record of one, or nil.
func (s recordReader) Erasure(number uint64) (e *Erasure, err error) {
	err = s.each(erasureKey(number), erasureKey(number+1), func(_ []byte, r *record.Reader) { e = readErasure(r, number) })
	return e, err
}

// ErasuresAfter returns the records past a number, in order.
func (s recordReader) ErasuresAfter(number uint64) (all []*Erasure, err error) {
	err = s.each(erasureKey(number+1), erasureKey(maxSeq), func(key []byte, r *record.Reader) { all = append(all, readErasure(r, seqOf(key))) })
	return all, err
}
