package gateway

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
)

// A dropLog gathers what consumers drop, so that a steady loss is a few lines a second.
type dropLog struct {
	log *slog.Logger

	mu      sync.Mutex
	dropped map[string]uint64 // by consumer, since the last lines
}

func (l *dropLog) add(dropped map[string]uint64) {
	for name, n := range dropped {
		l.mu.Lock()
		if l.dropped == nil {
			l.dropped = map[string]uint64{}
		}
		l.dropped[name] += n
		l.mu.Unlock()
	}
}

// write is the step of a task.
func (l *dropLog) write(context.Context, int64) (more bool, _ error) {
	const maxLines = 10
	l.mu.Lock()
	dropped := l.dropped
	l.dropped = nil
	l.mu.Unlock()

	names := slices.Sorted(maps.Keys(dropped))
	for _, name := range names[:min(maxLines, len(names))] {
		l.log.Warn("a consumer has dropped messages; start a worker, or raise its max_bytes or max_age", "consumer", name, "dropped", dropped[name])
	}
	if len(names) > maxLines {
		l.log.Warn("more consumers have dropped messages; see `tidegate consumer list`", "consumers", len(names)-maxLines)
	}
	return false, nil
}
