package history

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// failures slows down and logs work that fails and is tried again. Pebble itself repeats
// a failed flush or compaction at once, for ever.
type failures struct {
	log *slog.Logger

	mu           sync.Mutex
	delay        time.Duration
	last, logged time.Time
	count        int // since the last line in the log
}

// Pebble holds its lock while it reports a failure, so even the longest pause is short.
const (
	shortestPause = 5 * time.Millisecond
	longestPause  = 250 * time.Millisecond
	logInterval   = time.Minute
)

// pause returns when the work that failed with err may be tried again.
func (f *failures) pause(err error) {
	time.Sleep(f.note(err, time.Now()))
}

func (f *failures) note(err error, now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now.Sub(f.last) > logInterval {
		f.delay = 0
	}
	f.delay, f.last = min(max(2*f.delay, shortestPause), longestPause), now
	f.count++
	if now.Sub(f.logged) >= logInterval {
		f.log.Error("the store cannot use its files and keeps trying; publishes may have to wait", "error", err.Error(), "failures", f.count)
		f.logged, f.count = now, 0
	}
	return f.delay
}

type pebbleLog struct{ log *slog.Logger }

func (l pebbleLog) Infof(format string, args ...any) {
	l.log.Debug("store", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLog) Errorf(format string, args ...any) {
	l.log.Error("store", "detail", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would go on to report a failed write as done.
func (l pebbleLog) Fatalf(format string, args ...any) {
	l.log.Error("the store failed, stopping", "detail", fmt.Sprintf(format, args...))
	os.Exit(1)
}
