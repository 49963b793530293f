package fanout

import (
	"testing"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestSnapshotIsPackedAsItLeavesTheTailUnlessAFollowerMayKeepIt(t *testing.T) {
	hub := NewHub(nil, history.State{}, 1, new(Counters))
	packs := func(name subject.Subject) bool {
		hub.Deliver(&state.Commit{Messages: []state.Message{{Message: message.Message{Subject: name, Data: []byte("1"), Retained: true}}}})
		return hub.Snapshot(name).Unpacked()
	}
	follower := testkit.Must(hub.Follow(subject.Set{"/rows/*"}, fair.Payer{}, nil))
	if followed, other := packs("/rows/1"), packs("/other"); followed || !other {
		t.Errorf("packed: %t for a followed subject, %t for another", followed, other)
	}
	follower.Close()
	if !packs("/rows/1") {
		t.Error("a subject that is no longer followed was not packed")
	}
}
