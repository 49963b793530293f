package cli

import "testing"

func TestOnlyALargeHeapGetsLessRoomForGarbage(t *testing.T) {
	for _, c := range []struct {
		liveMB, scannedMB uint64
		percent           int
	}{
		{0, 0, 100},
		{128, 1, 100},
		{512, 200, 25},
		{4000, 4000, 50},
		{4000, 10, 10},
	} {
		if got := headroomPercent(c.liveMB<<20, c.scannedMB<<20); got != c.percent {
			t.Errorf("with %d MB in use and %d MB to scan, GOGC is %d, want %d", c.liveMB, c.scannedMB, got, c.percent)
		}
	}
}
