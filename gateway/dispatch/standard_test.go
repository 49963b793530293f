package dispatch

import (
	"testing"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

func TestStuckMembersShareOneBoundAndCostOthersNothing(t *testing.T) {
	var log standardLog
	var quick standardList
	stuck := make([]standardList, 100)
	m := new(push.Encode(&message.Message{Subject: "/a", Data: make([]byte, 100<<10)}, message.Cursor{}))
	for round := range uint16(10) {
		log.add(&quick, Sending{Message: m, ID: round})
		for i := range stuck {
			log.add(&stuck[i], Sending{Message: m, ID: round})
		}
		if len(quick.waiting) != 1 || quick.take().ID != round {
			t.Fatalf("the quick member has lost message %d", round)
		}
	}
	held := 0
	for _, l := range stuck {
		held += len(l.waiting) * m.Size()
		if newest := l.waiting[len(l.waiting)-1].ID; newest != 9 {
			t.Fatalf("a stuck member's newest message is %d", newest)
		}
	}
	if held > standardBytes || held < standardBytes/2 {
		t.Errorf("the stuck members hold %d bytes", held)
	}
}
