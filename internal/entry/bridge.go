package entry

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/record"
)

// A Mark is how far a bridge has read one partition of its source. The zero Mark is none.
type Mark struct {
	Stream string // tells the partition from an earlier one of the same name
	Next   uint64 // the offset of the first record not yet published
	Term   int64  // the broker's own epoch for the record before, which shows a truncation
}

// A SourceState is the state of a bridge's source.
type SourceState struct {
	Holder    uint64 // the one reader whose entries count; zero for none
	Until     int64  // when another may take over
	Published uint64
	Skipped   uint64
	Marks     map[string]Mark // by partition
}

// A Lease makes Holder the reader of a source until the given time, unless another is
// by Time. One that ends at once gives the source up.
type Lease struct {
	Bridge      string
	Holder      uint64
	Time, Until int64
	Alone       bool // there is no other node, so any other holder is dead
}

// Ingest publishes records of a source and moves its marks past them. It fails whole
// unless Holder has the lease and every mark is where it expects.
type Ingest struct {
	Bridge   string
	Holder   uint64
	From, To map[string]Mark
	Skipped  uint64 // how many items are notes of what could not be published
	Publish  Publish
}

// Size implements [Entry].
func (Lease) Size() int64 { return 2 * smallSize }

// Size implements [Entry].
func (e Ingest) Size() int64 {
	size := 2*smallSize + e.Publish.Size()
	for partition, to := range e.To {
		size += smallSize + int64(2*len(partition)+len(to.Stream)+len(e.From[partition].Stream))
	}
	return size
}

// AppendTo appends the stored form.
func (m Mark) AppendTo(dst []byte) []byte {
	return record.AppendUints(record.AppendField(dst, m.Stream), m.Next, uint64(m.Term))
}

// ReadMark undoes [Mark.AppendTo].
func ReadMark(r *record.Reader) Mark {
	return Mark{Stream: string(r.Field()), Next: r.Uint(), Term: r.Int()}
}

// AppendTo appends the stored form, which leaves out the marks.
func (s *SourceState) AppendTo(dst []byte) []byte {
	return record.AppendUints(dst, s.Holder, uint64(s.Until), s.Published, s.Skipped)
}

// ReadSourceState undoes [SourceState.AppendTo].
func ReadSourceState(r *record.Reader) *SourceState {
	return &SourceState{Holder: r.Uint(), Until: r.Int(), Published: r.Uint(), Skipped: r.Uint(), Marks: map[string]Mark{}}
}

func appendIngest(dst []byte, e Ingest) []byte {
	dst = record.AppendUints(record.AppendField(dst, e.Bridge), e.Holder, e.Skipped, uint64(len(e.To)))
	for _, partition := range slices.Sorted(maps.Keys(e.To)) {
		dst = e.To[partition].AppendTo(e.From[partition].AppendTo(record.AppendField(dst, partition)))
	}
	return appendPublish(dst, e.Publish)
}

func readIngest(r *record.Reader) Ingest {
	e := Ingest{Bridge: string(r.Field()), Holder: r.Uint(), Skipped: r.Uint(), From: map[string]Mark{}, To: map[string]Mark{}}
	for range r.Count() {
		partition := string(r.Field())
		e.From[partition] = ReadMark(r)
		e.To[partition] = ReadMark(r)
	}
	e.Publish = readPublish(r)
	return e
}
