package entry

import (
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// TrimMessages removes single messages, in the order of their seqs, until history has no more than MaxBytes.
// So it does no harm if several nodes act on the same excess. The outcome's Changed is how many of the seqs it got to.
type TrimMessages struct {
	Seqs     []uint64
	MaxBytes int64
}

// FoldMarks lets the store forget subjects that have no message left.
type FoldMarks struct {
	Folds []Fold
}

// A Fold puts the trim marks of some subjects into one floor, which counts for every reader
// of a pattern that overlaps Match and is not covered by Except.
type Fold struct {
	Match    subject.Pattern
	Except   subject.Set
	Subjects []subject.Subject
}

// Size implements [Entry].
func (t TrimMessages) Size() int64 { return smallSize + 10*int64(len(t.Seqs)) }

// Size implements [Entry].
func (f FoldMarks) Size() int64 { return smallSize + int64(len(f.appendTo(nil))) }

func (f FoldMarks) appendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, uint64(len(f.Folds)))
	for _, fold := range f.Folds {
		dst = record.AppendPatterns(record.AppendField(dst, fold.Match), fold.Except)
		dst = record.AppendUints(dst, uint64(len(fold.Subjects)))
		for _, name := range fold.Subjects {
			dst = record.AppendField(dst, name)
		}
	}
	return dst
}

func readFoldMarks(r *record.Reader) FoldMarks {
	return FoldMarks{Folds: record.List(r, func() Fold {
		return Fold{Match: subject.Pattern(r.Subject()), Except: r.Patterns(), Subjects: record.List(r, r.Subject)}
	})}
}
