package snapshot_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/snapshot"
)

// publish puts a version, and has it leave the tail at once.
func publish(s *snapshot.Store, position uint64, m message.Message) *snapshot.Version {
	m.Retained = true
	v := &snapshot.Version{Encoded: push.Encode(&m, message.Cursor{Epoch: 1}), Position: position}
	s.Put(v)
	s.Settle(v)
	s.Pack(v)
	return v
}

func TestPackedSnapshotKeepsItsPlaceAndItsCount(t *testing.T) {
	var s snapshot.Store
	first := publish(&s, 1, message.Message{Subject: "/a", Seq: 7, Time: 1, Data: []byte("1")})
	publish(&s, 2, message.Message{Subject: "/a", Time: 2, ExpiresAt: 9, Data: []byte("2")})
	s.Pack(first) // which has been replaced

	if v := s.Get("/a"); !v.Unpacked() || string(v.Document()) != "2" || v.Position != 2 || v.LastSeq != 7 || !v.Hides() {
		t.Errorf("got %+v", v)
	}
	s.Release("/a", 9)
	if v := s.Get("/a"); !v.IsStub() || !v.Released() || v.Position != 2 || !v.Hides() {
		t.Errorf("the stub is %+v", v)
	}
	publish(&s, 3, message.Message{Subject: "/a", Time: 3, Deleted: true})
	if s.Get("/a") != nil || s.Sizes() != (snapshot.Sizes{}) {
		t.Errorf("after a deletion, the sizes are %+v", s.Sizes())
	}
}

func TestSettledSnapshotsTakeLittleAndAreWalkedWithoutAllocating(t *testing.T) {
	const subjects, mostBeyondData = 20_000, 130
	data := []byte(`"` + strings.Repeat("x", 126) + `"`)
	var s snapshot.Store
	before := testkit.LiveHeap()
	for i := range uint64(subjects) {
		publish(&s, i+1, message.Message{Subject: subject.Subject(fmt.Sprintf("/devices/%07d", i)), Seq: i + 1, Time: 1 << 41, Data: data})
	}
	if beyond := (testkit.LiveHeap()-before)/subjects - len(data) - len("/devices/0000000"); beyond > mostBeyondData {
		t.Errorf("a snapshot takes %d bytes beyond its name and data, want at most %d", beyond, mostBeyondData)
	}

	visited := 0
	allocations := testing.AllocsPerRun(5, func() {
		visited = 0
		s.Walk(subject.Set{"/**"}, "", math.MaxUint64, math.MaxInt, func(*snapshot.Version) bool {
			visited++
			return true
		})
	})
	if visited != subjects || allocations > 10 {
		t.Errorf("a walk visited %d snapshots with %v allocations", visited, allocations)
	}
}
