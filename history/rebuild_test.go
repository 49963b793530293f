package history

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/member"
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

func TestRepairTakesRetainedMessagesFromHistory(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	defer s.Close()
	built := rebuild{db: s.db, ordinals: map[subject.Subject]uint64{}, retained: map[subject.Subject]message.Message{}}
	retain := message.MQTTFields{Native: true, QoS: 1, Retain: true}.Pack()
	for i, m := range []message.Message{
		{Subject: "/lost", MQTT: retain}, {Subject: "/lost"}, {Subject: "/cleared", Deleted: true}, {Subject: "/newer", MQTT: retain},
	} {
		m.Time = int64(5 + i)
		testkit.Must(0, built.add(messageKey(uint64(1+i)), record.AppendMessage(nil, &m)))
	}
	for _, m := range []message.Message{{Subject: "/$retained/cleared", Time: 1}, {Subject: "/$retained/newer", Time: 9}} {
		testkit.Must(0, built.add(appendSubjectKey(nil, tableSnapshots, m.Subject), record.AppendMessage(record.AppendUints(nil, 0), &m)))
	}
	testkit.Must(0, built.finish())

	var got []string
	testkit.Must(0, s.Snapshots(func(m *message.Message) { got = append(got, fmt.Sprint(m.Subject, " ", m.Time, " ", m.Seq)) }))
	if want := []string{"/$retained/lost 5 0", "/$retained/newer 9 0"}; !slices.Equal(got, want) {
		t.Errorf("the snapshots are %q, want %q", got, want)
	}
}

func TestRepairCountsEachPublisherAnewAndBringsBackNoTrimmedMessage(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	defer s.Close()
	built := rebuild{db: s.db, state: State{Level: member.Shared}, ordinals: map[subject.Subject]uint64{}, publishers: map[uint64]Usage{}}
	m := message.Message{Subject: "/a", Publisher: 7}
	for seq := range uint64(3) {
		m.Trimmed = seq == 1
		testkit.Must(0, built.add(messageKey(seq+1), appendStored(nil, &m)))
	}
	testkit.Must(0, built.add(publisherKey(8), Usage{Bytes: 99}.appendTo(nil)))
	testkit.Must(0, errors.Join(built.finish(), s.load()))

	if got := s.Publishers(); len(got) != 1 || got[7].Bytes != 2*m.Size() || s.State().Kept != 1 {
		t.Errorf("the publishers are %v, and %d messages are kept", got, s.State().Kept)
	}
	if left := readAll(s, Range{subject.Set{"/**"}, 0, 3}); !slices.Equal(left, []uint64{1, 3}) {
		t.Errorf("history has %v", left)
	}
}
