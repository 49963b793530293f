package history

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// chatAmongOthers returns a store in which /chat has the first half of the messages, and then only twenty more,
// evenly among those of another subject. So on average it is dense, and at its end as sparse as can be.
func chatAmongOthers(tb testing.TB, messages int) (*Store, Range) {
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	tb.Cleanup(func() { testkit.Must(0, s.Close()) })
	for start := 0; start < messages; start += 5000 {
		write(s, func(b *Batch) {
			for i := start; i < start+5000; i++ {
				m := message.Message{Subject: "/other", Data: make([]byte, 100)}
				if i < messages/2 || i%(messages/40) == 0 {
					m.Subject = "/chat"
				}
				b.Append(&m, 0, 0)
			}
		})
	}
	testkit.Must(0, s.db.Compact(tb.Context(), []byte{0}, []byte{0xff}, false))
	return s, Range{Patterns: subject.Set{"/chat"}, Through: s.State().Head}
}

func readNewest(tb testing.TB, s *Store, r Range, n int) {
	read := 0
	testkit.Must(s.ReadBack(fair.Payer{}, r, n, func(*message.Message) bool {
		read++
		return true
	}))
	if read != n {
		tb.Fatalf("read %d messages", read)
	}
}

func TestReadingBackCostsAFewBlocksForEachMessage(t *testing.T) {
	for _, messages := range []int{5000, 50_000} {
		s, r := chatAmongOthers(t, messages)
		for _, n := range []int{5, 50} {
			before := s.db.Metrics().BlockCache
			readNewest(t, s, r, n)
			after := s.db.Metrics().BlockCache
			blocks := after.Hits + after.Misses - before.Hits - before.Misses
			t.Logf("%d of %d messages take %d blocks", n, messages, blocks)
			if blocks > int64(10+3*n) {
				t.Error("that is too many")
			}
		}
	}
}

func BenchmarkReadBack(b *testing.B) {
	for _, messages := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(messages), func(b *testing.B) {
			s, r := chatAmongOthers(b, messages)
			for b.Loop() {
				readNewest(b, s, r, 50)
			}
		})
	}
}
