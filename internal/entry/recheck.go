package entry

import (
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Recheck tells every node that some rights may have changed. It stores nothing.
type Recheck struct {
	User     string      // empty for all
	Patterns subject.Set // empty for all
}

// Size implements [Entry].
func (r Recheck) Size() int64 {
	size := smallSize + int64(len(r.User))
	for _, p := range r.Patterns {
		size += int64(len(p)) + 10
	}
	return size
}

func appendRecheck(dst []byte, r Recheck) []byte {
	dst = record.AppendUints(record.AppendField(dst, r.User), uint64(len(r.Patterns)))
	for _, p := range r.Patterns {
		dst = record.AppendField(dst, string(p))
	}
	return dst
}

func readRecheck(r *record.Reader) Recheck {
	return Recheck{User: string(r.Field()), Patterns: record.List(r, func() subject.Pattern { return subject.Pattern(r.Field()) })}
}
