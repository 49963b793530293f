package history

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestOnlyCompactionsYieldAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d database
		disk := yieldingFS{vfs.NewMem(), &d.yield}
		wantWait := func(category vfs.DiskWriteCategory, want time.Duration) {
			t.Helper()
			file, began := testkit.Must(disk.Create("table", category)), time.Now()
			defer file.Close()
			testkit.Must(file.Write([]byte("1")))
			if got := time.Since(began); got != want {
				t.Errorf("a write of %s waited %v, want %v", category, got, want)
			}
		}
		d.YieldCompactions(time.Hour)
		wantWait("pebble-wal", 0)
		wantWait("pebble-memtable-flush", 0)
		wantWait("pebble-compaction", maxYield)

		d.YieldCompactions(time.Hour) // too soon
		wantWait("pebble-compaction", 0)

		time.Sleep(2 * maxYield)
		d.YieldCompactions(time.Hour)
		time.AfterFunc(15*time.Millisecond, d.yield.end)
		wantWait("pebble-compaction", 20*time.Millisecond)
	})
}
