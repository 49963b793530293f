package cluster

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"
)

// elections tells the node when the stream has a new leader. What was sent to the last one is then never
// answered, so the node need not wait for a timeout. It hears of none from an external NATS, whose user may not listen for them.
type elections struct {
	mu   sync.Mutex
	term context.Context // nil until somebody waits
	end  context.CancelFunc
}

func electedSubject(stream string) string {
	return "$JS.EVENT.ADVISORY.STREAM.LEADER_ELECTED." + stream
}

func (e *elections) hear(*nats.Msg) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.term != nil {
		e.end()
		e.term = nil
	}
}

// untilNext returns a context that also ends at the next election.
func (e *elections) untilNext(ctx context.Context) (context.Context, context.CancelFunc) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.term == nil {
		e.term, e.end = context.WithCancel(context.Background())
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(e.term, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
