package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// NATS repeats some warnings every second. Those of a kind that has just been logged are only for debugging.
const (
	repeatAfter = 30 * time.Second
	maxKinds    = 256
)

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
	warned  map[string]time.Time // by their text without its numbers
	failure error
}

func newLogger(log *slog.Logger) *logger {
	return &logger{log: log, warned: map[string]time.Time{}}
}

func (l *logger) Tracef(string, ...any) {}
func (l *logger) Debugf(string, ...any) {}
func (l *logger) Noticef(format string, args ...any) {
	l.log.Debug("NATS", "says", fmt.Sprintf(format, args...))
}
func (l *logger) Errorf(format string, args ...any) { l.Warnf(format, args...) }

func (l *logger) Warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.log.Log(context.Background(), l.level(text), "NATS", "says", text)
}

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

func (l *logger) level(warning string) slog.Level {
	if slices.ContainsFunc(routine, func(words string) bool { return strings.Contains(warning, words) }) {
		return slog.LevelDebug
	}
	kind := strings.Join(strings.FieldsFunc(warning, unicode.IsDigit), "")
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
