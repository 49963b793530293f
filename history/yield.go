package history

import (
	"runtime"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The longest that compactions wait at a time, and for a part of a start.
const (
	maxYield   = time.Second
	maxLoading = time.Minute
)

// YieldCompactions has compactions leave the cores to more urgent work for a moment. They
// wait for at most a third of the time, and never while writes wait for them.
func (d *database) YieldCompactions(span time.Duration) {
	d.yield.begin(min(span, maxYield))
}

// A yield holds back the writes of compactions. The zero value holds back none.
type yield struct {
	mu        sync.Mutex
	until     time.Time
	notBefore time.Time // of the next one
}

// whileLoading holds them back until end is called. That is for a start, when nothing is written that could wait for them.
func (y *yield) whileLoading() {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.until = time.Now().Add(maxLoading)
}

func (y *yield) begin(span time.Duration) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if now := time.Now(); !now.Before(y.notBefore) {
		y.until, y.notBefore = now.Add(span), now.Add(3*span)
	}
}

func (y *yield) end() {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.until = time.Time{}
}

func (y *yield) active() bool {
	y.mu.Lock()
	defer y.mu.Unlock()
	return time.Now().Before(y.until)
}

// A yieldingFS makes the files of compactions obey a yield.
type yieldingFS struct {
	vfs.FS
	yield *yield
}

func (fs yieldingFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(path, category)
	if err == nil && (category == "pebble-compaction" || category == "pebble-memtable-flush") {
		file = &politeFile{File: file}
	}
	if err == nil && category == "pebble-compaction" {
		file = yieldingFile{file, fs.yield}
	}
	return file, err
}

func (fs yieldingFS) Unwrap() vfs.FS {
	return fs.FS
}

type yieldingFile struct {
	vfs.File
	yield *yield
}

func (f yieldingFile) Write(data []byte) (int, error) {
	for f.yield.active() {
		time.Sleep(10 * time.Millisecond)
	}
	return f.File.Write(data)
}

// A politeFile has its writer let other goroutines run about every millisecond. Go would stop it only after ten, and where
// the processors are all busy, a publish would wait that long at each of its steps.
type politeFile struct {
	vfs.File
	resumed time.Time
}

func (f *politeFile) Write(data []byte) (int, error) {
	if time.Since(f.resumed) > time.Millisecond {
		runtime.Gosched()
		f.resumed = time.Now()
	}
	return f.File.Write(data)
}
