package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// publish adds messages whose data follows from their seq, ten to a write.
func publish(s *Store, n int) {
	for range n / 10 {
		write(s, func(b *Batch) {
			for range 10 {
				seq := b.State().Head + 1
				m := &message.Message{Subject: subject.Subject(fmt.Sprint("/s/", seq%7)), Data: dataOf(seq), Time: b.Stamp(1), Retained: true}
				b.Append(m, 0, 0)
				b.SetSnapshot(m)
			}
		})
	}
}

func dataOf(seq uint64) []byte {
	rng := rand.New(rand.NewPCG(seq, 0))
	return fmt.Appendf(nil, "%x%x%x%x", rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64())
}

// thirdRun returns an open store that has taken 500 messages in each of three runs.
func thirdRun(disk vfs.FS) (s *Store) {
	for run := range 3 {
		if run > 0 {
			testkit.Must(0, s.Close())
		}
		s = testkit.Must(Open(disk, "store", quiet))
		testkit.Must(0, s.BeginEpoch(NewEpochID(), message.Guaranteed, nil))
		publish(s, 500)
	}
	return s
}

func stoppedFiles(t *testing.T) map[string]string {
	disk := vfs.NewMem()
	testkit.Must(0, thirdRun(disk).Close())
	return testkit.Files(t, disk, "store")
}

// served returns how many messages a store has, by a scan and through the index alike.
func served(t *testing.T, s *Store) (n int) {
	t.Helper()
	for after, head := uint64(0), s.State().Head; after < head; {
		after = testkit.Must(s.Scan(after, head, func(m *message.Message) bool {
			n++
			if !bytes.Equal(m.Data, dataOf(m.Seq)) {
				t.Fatalf("message %d has the data %q", m.Seq, m.Data)
			}
			return true
		}))
	}
	var indexed uint64
	write(s, func(b *Batch) { indexed = b.Count(subject.Set{"/**"}) })
	if indexed != uint64(n) {
		t.Fatalf("there are %d messages, and %d in the index", n, indexed)
	}
	return n
}

// wantServedOrRefused allows a store with at least so many messages, or a refusal that names the file.
func wantServedOrRefused(t *testing.T, disk vfs.FS, name string, least int) {
	t.Helper()
	before := testkit.Files(t, disk, "store")
	s, err := Open(disk, "store", quiet)
	if err == nil {
		defer s.Close()
		if n := served(t, s); n < least {
			t.Errorf("%d messages are served, of %d", n, least)
		}
		return
	}
	for _, want := range []string{name, "is damaged", "tidegate restore", "rejoins", "tidegate repair --accept-loss"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the refusal lacks %q: %v", want, err)
		}
	}
	if !maps.Equal(before, testkit.Files(t, disk, "store")) {
		t.Error("the refused store was changed")
	}
}

func TestStoppedStoreIsServedWholeOrRefusedWhateverFileIsHarmed(t *testing.T) {
	files := stoppedFiles(t)
	for _, seed := range testkit.Seeds(1) {
		testkit.EachHarm(t, "store", files, seed, func(t *testing.T, disk vfs.FS, name string, _ testkit.Harm) {
			wantServedOrRefused(t, disk, name, 1500)
		})
	}
}

func TestCrashedStoreLosesAtMostATornWriteWhateverFileIsHarmed(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := thirdRun(disk)
	defer s.Close()
	killed := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
	testkit.Must(0, errors.Join(s.Sync(), s.Sync()))
	powerless := disk.CrashClone(vfs.CrashCloneCfg{})

	for crashed, least := range map[vfs.FS]int{killed: 1490, powerless: 1500} {
		for _, seed := range testkit.Seeds(1) {
			testkit.EachHarm(t, "store", testkit.Files(t, crashed, "store"), seed, func(t *testing.T, disk vfs.FS, name string, _ testkit.Harm) {
				wantServedOrRefused(t, disk, name, least)
			})
		}
	}
}

// Release 1 kept no inventory, and its newest log cannot show that it has lost its end.
func TestStoreWithoutAnInventoryGetsEveryOtherCheck(t *testing.T) {
	files := stoppedFiles(t)
	delete(files, inventoryFile)
	for _, seed := range testkit.Seeds(1) {
		testkit.EachHarm(t, "store", files, seed, func(t *testing.T, disk vfs.FS, name string, harm testkit.Harm) {
			least := 1500
			switch {
			case logFile.matches(name) && harm == testkit.Flip:
				least = 1470
			case logFile.matches(name) && harm != testkit.Remove:
				least = 1000
			case strings.HasPrefix(name, markerPrefix):
				name = name[:len(manifestMarker)]
			}
			wantServedOrRefused(t, disk, name, least)
		})
	}
}

func TestMissingLogIsNamedThoughACompactionTookTheNumbersAfterIt(t *testing.T) {
	files := stoppedFiles(t)
	names := slices.Collect(maps.Keys(files))
	log, opened := logFile.name(logFile.newest(names)), optionsFile.newest(names)
	files[optionsFile.name(opened+2)] = files[optionsFile.name(opened)]
	for _, name := range []string{optionsFile.name(opened), log, inventoryFile} {
		delete(files, name)
	}
	wantServedOrRefused(t, testkit.DiskWith(t, "store", files), log, 1500)
}

func TestPowerLossAtAnyWriteIsNeverTakenForDamage(t *testing.T) {
	for _, seed := range testkit.Seeds(1) {
		var mu sync.Mutex
		var crashes []*vfs.MemFS
		disk, rng := vfs.NewCrashableMem(), rand.New(rand.NewPCG(seed, 0))
		recorded := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && !tableFile.matches(filepath.Base(op.Path)) && rng.IntN(2) == 0 {
				crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(3), RNG: rng}))
			}
			return nil
		}))
		for range 3 {
			s := testkit.Must(Open(recorded, "store", quiet))
			for range 2 { // so that a log is reused
				publish(s, 10)
				testkit.Must(0, errors.Join(s.Sync(), s.db.Flush()))
			}
			testkit.Must(0, s.Close())
		}
		for i, crashed := range crashes {
			if i%2 == 0 {
				_ = crashed.Remove("store/" + inventoryFile) // the other checks must agree
			}
			s, err := Open(crashed, "store", quiet)
			if err != nil {
				t.Fatalf("SEED=%d, crash %d of %d: %v\n%s", seed, i, len(crashes), err, crashed)
			}
			testkit.Must(0, s.Close())
		}
	}
}

func TestStoreThatIsGoneIsRefusedUnlessPeersHaveIt(t *testing.T) {
	for _, emptied := range []bool{false, true} {
		disk := vfs.NewMem()
		testkit.Must(0, testkit.Must(Open(disk, "store", quiet)).Close())
		testkit.Must(0, disk.RemoveAll("store"))
		if emptied {
			testkit.Must(0, disk.MkdirAll("store", 0o700))
		}
		if _, err := Open(disk, "store", quiet); !errors.As(err, new(*DamagedError)) {
			t.Errorf("a single node got %v", err)
		}
		testkit.Must(0, testkit.Must(OpenReplica(disk, "store", quiet)).Close())
	}
}

func TestInventoryIsSetAsideOnceAnotherProgramHasWrittenTheStore(t *testing.T) {
	disk := testkit.DiskWith(t, "store", stoppedFiles(t))
	testkit.Must(0, testkit.Must(pebble.Open("store", pebbleOptions(disk, quiet))).Close())
	s := testkit.Must(Open(disk, "store", quiet))
	defer s.Close()
	if n := served(t, s); n != 1500 {
		t.Errorf("%d messages are served", n)
	}
}

// largestTable returns the name of one that holds messages.
func largestTable(files map[string]string) string {
	tables := slices.DeleteFunc(slices.Collect(maps.Keys(files)), func(name string) bool { return !tableFile.matches(name) })
	return slices.MaxFunc(tables, func(a, b string) int { return len(files[a]) - len(files[b]) })
}

// harmInPlace does to a file what a store that has it open can see.
func harmInPlace(path string, harm testkit.Harm) {
	content := testkit.Must(os.ReadFile(path))
	content[len(content)/2] ^= 1
	switch harm {
	case testkit.Flip:
		testkit.Must(0, os.WriteFile(path, content, 0o600))
	case testkit.Cut:
		testkit.Must(0, os.Truncate(path, int64(len(content)/2)))
	case testkit.Empty:
		testkit.Must(0, os.Truncate(path, 0))
	case testkit.Remove:
		testkit.Must(0, os.Remove(path))
	}
}

// onRealDisk writes the files of a store, and returns its directory.
func onRealDisk(t *testing.T, files map[string]string) directory {
	dir := directory{vfs.Default, filepath.Join(t.TempDir(), "store")}
	testkit.Must(0, os.Mkdir(dir.path, 0o700))
	for name, content := range files {
		testkit.Must(0, os.WriteFile(dir.join(name), []byte(content), 0o600))
	}
	return dir
}

func TestDamageThatIsMetLaterFailsEverythingAndTheNextStart(t *testing.T) {
	files := stoppedFiles(t)
	name := largestTable(files)
	for _, harm := range []testkit.Harm{testkit.Flip, testkit.Cut} {
		dir := onRealDisk(t, files)
		s := testkit.Must(open(dir, 0, quiet)) // as if it were too large to check
		harmInPlace(dir.join(name), harm)

		_, read := s.Scan(0, 1500, func(*message.Message) bool { return true })
		_, other := s.Last(Range{Patterns: subject.Set{"/**"}, Through: 1500}, 1)
		_, written := s.Begin().Commit()
		synced := s.Sync()
		testkit.Must(0, s.Close())
		_, reopened := open(dir, 0, quiet)
		for i, err := range []error{read, other, written, synced, reopened} {
			if damaged, ok := errors.AsType[*DamagedError](err); !ok || damaged.Damage[0].File != name {
				t.Errorf("after a %s, step %d came to %v", harm, i, err)
			}
		}
	}
}

func TestBackupOfADamagedStoreFails(t *testing.T) {
	files := stoppedFiles(t)
	for _, kind := range []fileKind{logFile, manifestFile, tableFile} {
		for _, harm := range testkit.Harms {
			dir := onRealDisk(t, files)
			s := testkit.Must(Open(dir.fs, dir.path, quiet))
			publish(s, 100)
			testkit.Must(0, s.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false)) // which leaves nothing to do in the background
			publish(s, 100)
			now := testkit.Files(t, dir.fs, dir.path)
			name := kind.name(kind.newest(slices.Collect(maps.Keys(now))))
			harmInPlace(dir.join(name), harm)

			var backup bytes.Buffer
			err := s.Backup(dir.path+".backup", func(int64) io.Writer { return &backup })
			if err == nil || CheckBackup(&backup) == nil {
				t.Errorf("after a %s of %s, the backup passes as whole", harm, name)
			}
			testkit.Must(0, s.Close())
		}
	}
}

func TestCopyIsCheckedThroughout(t *testing.T) {
	disk := vfs.NewMem()
	s := thirdRun(disk)
	testkit.Must(0, errors.Join(s.Checkpoint("copy"), s.Close()))
	testkit.EachHarm(t, "copy", testkit.Files(t, disk, "copy"), testkit.Seeds(1)[0], func(t *testing.T, disk vfs.FS, name string, _ testkit.Harm) {
		s, err := OpenCopy(disk, "copy", quiet)
		if err != nil {
			if !strings.Contains(err.Error(), name) {
				t.Errorf("the refusal is %v", err)
			}
			return
		}
		defer s.Close()
		if n := served(t, s); n != 1500 {
			t.Errorf("%d messages are served", n)
		}
	})
}

func TestRepairKeepsWhatCanBeReadAndEndsEveryCursor(t *testing.T) {
	files := stoppedFiles(t)
	whole := testkit.Must(Open(testkit.DiskWith(t, "store", files), "store", quiet))
	old := whole.State()
	testkit.Must(0, whole.Close())

	testkit.EachHarm(t, "store", files, testkit.Seeds(1)[0], func(t *testing.T, disk vfs.FS, name string, harm testkit.Harm) {
		before := testkit.Files(t, disk, "store")
		report := testkit.Must(Repair{FS: disk, Dir: "store", Log: quiet, Mend: func(*Store) error { return nil }, AcceptLoss: true}.Run())
		s := testkit.Must(Open(disk, "store", quiet))
		defer s.Close()

		least := 1500
		switch {
		case logFile.matches(name) && harm == testkit.Flip:
			least = 1490
		case logFile.matches(name):
			least = 1000
		case len(files[name]) > 20_000: // a table of messages, from one run or two
			least = 500
		}
		n, state := served(t, s), s.State()
		if n < least || len(report.Damage) == 0 && n < 1500 {
			t.Errorf("%d messages are left after %+v", n, report)
		}
		if len(report.Damage) == 0 {
			return
		}
		if report.Messages != uint64(n) || state.Knows(old.Epoch(), 0) || state.Knows(old.EpochOf(1), 1) {
			t.Errorf("the report is %+v for %d messages, or an old cursor still works", report, n)
		}
		before["LOCK"] = ""
		if !maps.Equal(before, testkit.Files(t, disk, report.Original)) {
			t.Error("the original was changed")
		}
		if emptied := write(s, func(b *Batch) { b.Trim(state.Head) }); emptied.Bytes != 0 || s.Subjects() != 0 {
			t.Errorf("without any message, there are %d bytes and %d subjects", emptied.Bytes, s.Subjects())
		}
	})
}

func TestRepairKeepsTheRestOfATableAndWhatItDoesNotKnow(t *testing.T) {
	disk := vfs.NewMem()
	s := thirdRun(disk)
	unknown := []string{"!later", "zlater"}
	for _, key := range unknown {
		testkit.Must(0, s.db.Set([]byte(key), []byte("kept"), pebble.Sync))
	}
	testkit.Must(0, s.Close())
	files := testkit.Files(t, disk, "store")
	table := []byte(files[largestTable(files)])
	table[len(table)/2] ^= 1
	testkit.WriteFile(t, disk, "store/"+largestTable(files), table)

	testkit.Must(Repair{FS: disk, Dir: "store", Log: quiet, Mend: func(*Store) error { return nil }, AcceptLoss: true}.Run())
	s = testkit.Must(Open(disk, "store", quiet))
	defer s.Close()
	if n := served(t, s); n < 1400 || n == 1500 {
		t.Errorf("%d messages are left", n)
	}
	for _, key := range unknown {
		value, closer, err := s.db.Get([]byte(key))
		if err != nil || string(value) != "kept" {
			t.Fatalf("%s is %q: %v", key, value, err)
		}
		testkit.Must(0, closer.Close())
	}
}
