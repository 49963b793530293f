package history

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestRepairLeavesNoSnapshotOlderThanHistory(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	defer s.Close()
	built := rebuild{db: s.db, ordinals: map[subject.Subject]uint64{}, retained: map[subject.Subject]message.Message{}}
	for _, m := range []message.Message{
		{Subject: "/stale", Seq: 5, Time: 5}, {Subject: "/lost", Seq: 6, Time: 6}, {Subject: "/deleted", Seq: 7, Time: 7, Deleted: true}, {Subject: "/standard", Seq: 8, Time: 8},
	} {
		m.Retained = true
		testkit.Must(0, built.add(messageKey(m.Seq), record.AppendMessage(nil, &m)))
	}
	for _, m := range []message.Message{{Subject: "/deleted", Seq: 1, Time: 1}, {Subject: "/stale", Seq: 2, Time: 2}, {Subject: "/standard", Time: 9}} {
		testkit.Must(0, built.add(appendSubjectKey(nil, tableSnapshots, m.Subject), record.AppendMessage(record.AppendUints(nil, m.Seq), &m)))
	}
	testkit.Must(0, built.finish())

	var got []string
	testkit.Must(0, s.Snapshots(func(m *message.Message) { got = append(got, fmt.Sprint(m.Subject, " ", m.Time)) }))
	if want := []string{"/lost 6", "/stale 5", "/standard 9"}; !slices.Equal(got, want) || built.snapshots != 3 {
		t.Errorf("the %d snapshots are %q, want %q", built.snapshots, got, want)
	}
}
