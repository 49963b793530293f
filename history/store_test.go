package history

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestNoFileSpansTwoTables(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	write(s, func(b *Batch) {
		m := &message.Message{Subject: "/a", Data: []byte("1"), Retained: true}
		b.Append(m, 0, 0)
		b.SetSnapshot(m)
	})
	testkit.Must(0, errors.Join(s.Sync(), s.db.Flush()))

	files := slices.Concat(testkit.Must(s.db.SSTables())...)
	if len(files) < len("!his") {
		t.Errorf("four tables are in %d files", len(files))
	}
	for _, file := range files {
		if from, to := file.Smallest.UserKey, file.Largest.UserKey; from[0] != to[0] {
			t.Errorf("a file goes from %q to %q", from, to)
		}
	}
}

func TestLastSnapshotIsStoredWhicheverWriteTakesIt(t *testing.T) {
	snapshot := func(data string, guaranteed bool) func(*Batch) {
		return func(b *Batch) {
			m := &message.Message{Subject: "/a", Data: []byte(data), Retained: true, Deleted: data == ""}
			if guaranteed {
				b.Append(m, 0, 0)
			}
			b.SetSnapshot(m)
		}
	}
	for want, changes := range map[string][]func(*Batch){
		"2": {snapshot("1", false), snapshot("2", false)},
		"4": {snapshot("3", false), snapshot("4", true)},
		"6": {snapshot("5", true), snapshot("6", false)},
		"":  {snapshot("7", false), snapshot("", true)},
	} {
		disk := vfs.NewMem()
		s := testkit.Must(Open(disk, "store", quiet))
		for _, change := range changes {
			write(s, change)
		}
		testkit.Must(0, s.Checkpoint("copy"))
		testkit.Must(0, s.Close())
		for _, dir := range []string{"store", "copy"} {
			s, got := testkit.Must(Open(disk, dir, quiet)), ""
			testkit.Must(0, s.Snapshots(func(m *message.Message) { got = string(m.Data) }))
			testkit.Must(0, s.Close())
			if got != want {
				t.Errorf("%s has the snapshot %q, want %q", dir, got, want)
			}
		}
	}
}

func TestWaitingSnapshotLetsGoOfItsRequest(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	request := new([1 << 20]byte)
	held := weak.Make(request)
	write(s, func(b *Batch) { b.SetSnapshot(&message.Message{Subject: "/a", Data: request[:1], Retained: true}) })
	runtime.GC()
	if held.Value() != nil {
		t.Error("one byte of data holds a megabyte")
	}
}

// What is wanted is an estimate. When it is too low, a compaction frees nothing, and must not be repeated.
func TestReclaimGivesUpOnWhatItCannotFree(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	defer s.Close()
	add := func(n int) {
		b := s.Begin()
		for range n {
			m := message.Message{Subject: "/a", Data: make([]byte, 1<<20)}
			_, _ = rand.Read(m.Data)
			b.Append(&m, 0, 0)
		}
		testkit.Must(b.Commit())
	}
	add(8)
	testkit.Must(0, errors.Join(s.db.Flush(), s.Reclaim(t.Context(), 1)))
	add(1)
	flushes := s.db.Metrics().Flush.Count // each of its compactions begins with one
	if testkit.Must(0, s.Reclaim(t.Context(), 1)); s.db.Metrics().Flush.Count != flushes {
		t.Error("it has compacted again")
	}
}
