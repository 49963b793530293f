package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

func TestEachReportDeletesABoundedNumberOfValues(t *testing.T) {
	const each = state.MaxPresenceChanges + 44
	r := newMember()
	defer func() { must(0, r.store.Close()) }()
	r.follow(entry.Presence{Node: 1, First: true, Time: 1, Until: 100})
	for connection := range uint64(3) {
		e := publishAt(2)
		for i := range each {
			item := retainedItem(subject.Subject(fmt.Sprint("/", connection, "/", i)), "1")
			item.Owner = &message.Owner{Node: 1, Connection: connection, MaxValues: each}
			e.Items = append(e.Items, item)
		}
		r.follow(e)
	}

	ended := entry.Presence{Node: 1, Time: 3, Until: 100, Ended: []uint64{0}}
	sweep := entry.Presence{Node: 2, First: true, Last: true, Time: 100, Until: 200}
	lenient := sweep // it begins to end no lease, but goes on with one that is ending
	lenient.Lenient = true
	var got strings.Builder
	for _, e := range []entry.Presence{ended, lenient, ended, sweep, ended, lenient, sweep} {
		r.restart()
		commit := r.follow(e)
		o := commit.Outcomes[0]
		fmt.Fprintln(&got, len(commit.Messages), o.Changed, o.Unfinished, o.Err != nil)
	}
	want := "256 0 false false\n0 0 false false\n44 1 false false\n256 0 true false\n0 0 false true\n256 0 true false\n88 0 false false\n"
	if got.String() != want || r.inspector.machine.LeasesDue() != message.Never {
		t.Errorf("got:\n%swant, and then no lease:\n%s", &got, want)
	}
}

func TestEndOfAConnectionBringsNoErasedNameBack(t *testing.T) {
	r := newMember()
	defer r.store.Close()
	item := retainedItem("/members/alice", "1")
	item.Owner = &message.Owner{Node: 1, Connection: 1, MaxValues: 1}
	r.follow(entry.Presence{Node: 1, First: true, Time: 1, Until: 100}, publishAt(2, item))
	r.follow(entry.Erase{Time: 3, Patterns: subject.Set{"/members/*"}})
	commit := r.follow(entry.Presence{Node: 1, Time: 4, Until: 100, Ended: []uint64{1}})
	if len(commit.Messages) != 1 || !commit.Messages[0].Deleted || r.Seq() != 1 {
		t.Errorf("the end published %+v", commit.Messages)
	}
}
