package history

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"testing"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestStartFindsEachSubjectsEndsHoweverManyMessagesItHas(t *testing.T) {
	names := []subject.Subject{"/a", "/a/b", "/b", "/c", "/d", "/e", "/f", "/g"}
	counts := []int{1, maxSteps, maxSteps + 1, 1, 3 * maxSteps, 2 * maxSteps, 2, maxSteps + 2}
	states := func(s *Store) map[subject.Subject]subjectState {
		all := map[subject.Subject]subjectState{}
		s.subjects.Walk(subject.Set{"/**"}, "", math.MaxInt, func(name subject.Subject, st *subjectState) bool {
			all[name] = *st
			return true
		})
		return all
	}
	disk := vfs.NewMem()
	s := testkit.Must(Open(disk, "store", quiet))
	write(s, func(b *Batch) {
		for round := range 3 * maxSteps {
			for i, name := range names {
				if round < counts[i] {
					b.Append(&message.Message{Subject: name}, 0, 0)
				}
			}
		}
	})
	want := states(s)
	testkit.Must(0, s.Close())

	s = testkit.Must(Open(disk, "store", quiet))
	defer s.Close()
	if got := states(s); !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestCheckOfATableFindsWhatPebblesOwnDoes(t *testing.T) {
	dir := directory{vfs.NewMem(), ""}
	file := testkit.Must(dir.fs.Create("1.sst", vfs.WriteCategoryUnspecified))
	options := pebbleOptions(dir.fs, nil)
	options.EnsureDefaults()
	small := options.MakeWriterOptions(0, pebbleFormat.MaxTableFormat())
	small.BlockSize, small.IndexBlockSize = 64, 64
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), small)
	for seq := range uint64(8) {
		testkit.Must(0, table.Set(messageKey(seq), []byte("value")))
	}
	testkit.Must(0, errors.Join(table.DeleteRange(messageKey(8), messageKey(9)), table.Close(), checkTable(dir, "1.sst")))

	whole := testkit.Must(dir.read("1.sst"))
	for at := 0; at < len(whole); at += 13 {
		harmed := bytes.Clone(whole)
		harmed[at] ^= 0xff
		testkit.Must(0, dir.write("1.sst", harmed))
		got, want := checkTable(dir, "1.sst"), readTable(dir, "1.sst", (*sstable.Reader).ValidateBlockChecksums)
		if (got == nil) != (want == nil) {
			t.Fatalf("with byte %d of %d changed: %v, want %v", at, len(whole), got, want)
		}
	}
}
