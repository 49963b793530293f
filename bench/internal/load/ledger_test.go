package load

import (
	"cmp"
	"testing"
)

func TestLedgerWantsEachMessageOnceInAnyOrder(t *testing.T) {
	for _, tt := range []struct {
		name  string
		got   []Stamp
		fault string
	}{
		{"shuffled", []Stamp{{0, 1}, {1, 0}, {0, 0}}, ""},
		{"repeat", []Stamp{{0, 1}, {1, 0}, {0, 1}}, "message 1 of publisher 0 was repeated"},
		{"another in its place", []Stamp{{0, 0}, {0, 65}, {1, 0}}, "message 1 of publisher 0 is missing"},
		{"one too many", []Stamp{{0, 0}, {0, 1}, {1, 0}, {2, 0}}, "got 4 messages"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var ledger Ledger
			var err error
			for _, s := range tt.got {
				err = cmp.Or(err, ledger.Add(s))
			}
			checkFault(t, cmp.Or(err, ledger.Verify([]int{2, 1})), tt.fault)
		})
	}
}
