package journal

import (
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/entry"
)

// sized is an entry that is only its size.
type sized int64

func (s sized) Size() int64 { return int64(s) }

func TestUrgentEntryPassesAFullQueueAndStarvesNone(t *testing.T) {
	const bulk, urgent = sized(queueBytes / 4), sized(groupBytes)
	q := NewQueue()
	for _, e := range []entry.Entry{bulk, bulk, bulk, bulk, entry.Urgent{Entry: urgent}, entry.Urgent{Entry: urgent}} {
		if err := q.Append(t.Context(), e, func(entry.Outcome) {}); err != nil {
			t.Fatal(err)
		}
	}
	var got []entry.Entry
	for g := q.Take(); !g.Empty(); g = q.Take() {
		got = append(got, g.Entries()...)
	}
	if want := []entry.Entry{urgent, bulk, urgent, bulk, bulk, bulk}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
