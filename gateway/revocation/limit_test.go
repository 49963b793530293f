package revocation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

func TestRevocationPastTheLimitIsRefusedAndNoneLapses(t *testing.T) {
	table := NewTable(nil)
	numbered := func(i int, now, end int64) entry.Revoke {
		return entry.Revoke{TokenID: fmt.Sprintf("%04000d", i), Time: now, ExpiresAt: end}
	}
	fill := func(from int, end int64, remedy string) (next int) {
		for next = from; next < from+maxBytes/4000; next++ {
			r := numbered(next, 1, end)
			if err := table.checkRoom(r); err != nil {
				if next == from || !strings.Contains(err.Error(), remedy) {
					t.Fatalf("after %d: %v", next-from, err)
				}
				return next
			}
			table.Put(r)
		}
		t.Fatal("there is no limit")
		return 0
	}
	endless := fill(0, message.Never, `give an "expires_at"`)
	all := fill(endless, 100, "when some have ended")

	if err := table.checkRoom(numbered(0, 2, message.Never)); err != nil {
		t.Errorf("a renewal: %v", err)
	}
	if table.checkRoom(numbered(endless, 2, message.Never)) == nil {
		t.Error("one that ends was made endless, past the limit")
	}
	if err := table.checkRoom(numbered(all, 100, 200)); err != nil {
		t.Errorf("when others have ended: %v", err)
	}
}
