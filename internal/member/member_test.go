package member

import (
	"fmt"
	"testing"
)

func TestRemovedMemberIsNotBroughtBackByAnOlderRecord(t *testing.T) {
	gone := Member{Node: "a", Address: "h:1", Level: First, Time: 5}
	table := Table{}.Merge(First, []Member{gone, gone.Removal(0)}).Merge(First, []Member{gone})
	if left := table.Members(); len(left) != 0 {
		t.Errorf("the members are %+v", left)
	}
	if left := table.Merge(Shared, []Member{{Node: "late", Level: First}}).Records; len(left) != 0 {
		t.Errorf("the shared table has %+v", left)
	}
}

func TestFullTableDropsOnlyWhatChangesNothing(t *testing.T) {
	records := []Member{{Node: "lenient", Level: Shared, Policy: "other"}}
	for i := range maxMembers + 10 {
		records = append(records, Member{Node: fmt.Sprint(i), Level: Shared, Time: int64(1 + i), Policy: "usual"})
	}
	table := Table{}.Merge(Shared, records)
	_, hasLenient := table.Find("lenient")
	_, hasOldest := table.Find("0")
	if len(table.Records) != maxMembers || !hasLenient || hasOldest {
		t.Errorf("%d records; the lenient one: %t; the oldest: %t", len(table.Records), hasLenient, hasOldest)
	}
}
