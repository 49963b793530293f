package history

import (
	"bytes"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tidegate/tidegate/internal/machine"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestFlushThatKeepsFailingNeitherSpinsNorFloodsTheLogNorPanics(t *testing.T) {
	for name, c := range map[string]struct {
		suffix string
		err    error
	}{
		"no room for a table":       {".sst", syscall.ENOSPC},
		"no descriptor for a table": {".sst", syscall.EMFILE},
		"no descriptor for a log":   {".log", syscall.EMFILE},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var failing atomic.Bool
			var attempts atomic.Int64
			disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
				opens := op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpOpen || op.Kind == errorfs.OpReuseForWrite
				if !failing.Load() || !opens || !strings.HasSuffix(op.Path, c.suffix) {
					return nil
				}
				attempts.Add(1)
				return c.err
			}))
			var logged bytes.Buffer
			s := testkit.Must(Open(disk, "store", slog.New(slog.NewTextHandler(&logged, nil))))
			publish(s, 10)

			failing.Store(true)
			began, flushed := time.Now(), make(chan error)
			go func() { flushed <- s.db.Flush() }()
			testkit.Eventually(t, "it has been tried eight times", func() bool { return attempts.Load() >= 8 })
			if took := time.Since(began); took < longestPause {
				t.Errorf("%d attempts took %v", attempts.Load(), took)
			}
			failing.Store(false)
			testkit.Must(0, <-flushed)
			publish(s, 10)
			n := served(t, s)
			testkit.Must(0, s.Close())
			if lines := strings.Count(logged.String(), "\n"); n != 20 || lines != 1 {
				t.Errorf("there are %d messages, and the log is:\n%.2000s", n, &logged)
			}
		})
	}
}

// A countingFS counts the files that are open to read.
type countingFS struct {
	vfs.FS
	open *atomic.Int64
}

type countedFile struct {
	vfs.File
	open *atomic.Int64
}

func (c countingFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := c.FS.Open(name, options...)
	if err != nil {
		return nil, err
	}
	c.open.Add(1)
	return countedFile{file, c.open}, nil
}

func (f countedFile) Close() error {
	f.open.Add(-1)
	return f.File.Close()
}

func TestOpenFilesStayWithinTheReserve(t *testing.T) {
	disk := countingFS{vfs.NewMem(), new(atomic.Int64)}
	options := pebbleOptions(disk, quiet)
	options.TargetFileSizes[0], options.FlushSplitBytes, options.DisableAutomaticCompactions = 1, 1, true // a table for each key
	db := testkit.Must(pebble.Open("store", options))
	defer db.Close()
	for seq := range uint64(machine.StoreFiles() + 100) {
		testkit.Must(0, db.Set(messageKey(seq), nil, pebble.NoSync))
	}
	testkit.Must(0, db.Flush())
	if tables := db.Metrics().Total().TablesCount; tables <= int64(machine.StoreFiles()) {
		t.Fatalf("there are only %d tables", tables)
	}

	it := testkit.Must(db.NewIter(nil))
	for it.First(); it.Valid(); {
		it.Next()
	}
	testkit.Must(0, it.Close())
	others := int64(machine.StoreFiles() / 5) // logs, the manifest, directories and tables that are being written
	testkit.Eventually(t, "the tables leave room for the rest", func() bool { return disk.open.Load()+others <= int64(machine.StoreFiles()) })
}
