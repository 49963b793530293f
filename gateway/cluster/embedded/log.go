package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

// repeatAfter is how long a kind of warning stays at the level of debugging, since NATS repeats some every second.
const repeatAfter = 30 * time.Second

// routine has words from the warnings that an ordinary start brings, or one after a crash. They call for nothing.
var routine = []string{
	"Maximum payloads over", "Plaintext passwords", // of settings that are ours, and of users that exist only in memory
	"Waiting for routing", "has not established contact with a meta leader",
	"Stream state outdated", "Recovering stream state from index errored", "resetting first sequence",
}

// A logger passes what NATS says on to the node's log.
type logger struct {
	log *slog.Logger

	mu      sync.Mutex
	warned  map[string]time.Time // by format
	failure error
}

func newLogger(log *slog.Logger) *logger {
	return &logger{log: log, warned: map[string]time.Time{}}
}

func (l *logger) Tracef(string, ...any)              {}
func (l *logger) Debugf(string, ...any)              {}
func (l *logger) Noticef(format string, args ...any) { l.write(slog.LevelDebug, format, args) }
func (l *logger) Warnf(format string, args ...any)   { l.write(l.level(format), format, args) }
func (l *logger) Errorf(format string, args ...any)  { l.write(l.level(format), format, args) }

// Fatalf leaves it to the node to stop.
func (l *logger) Fatalf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = fmt.Errorf("NATS: %s", fmt.Sprintf(format, args...))
}

func (l *logger) fatal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *logger) level(format string) slog.Level {
	const maxKinds = 256                                    // some formats have an address or a name in them
	if slices.ContainsFunc(routine, func(words string) bool { return strings.Contains(format, words) }) {
		return slog.LevelDebug
	}
	kind := format[strings.LastIndex(format, " - ")+1:] // without the connection that it begins with
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.warned[kind]) < repeatAfter {
		return slog.LevelDebug
	}
	if len(l.warned) >= maxKinds {
		clear(l.warned)
	}
	l.warned[kind] = time.Now()
	return slog.LevelWarn
}

func (l *logger) write(level slog.Level, format string, args []any) {
	if l.log.Enabled(context.Background(), level) {
		l.log.Log(context.Background(), level, "NATS", "says", fmt.Sprintf(format, args...))
	}
}
