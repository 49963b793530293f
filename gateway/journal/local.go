package journal

import (
	"context"
	"runtime"
)

// Local returns the journal of a single node: a queue, with group commit.
func Local() Journal {
	return local{NewQueue()}
}

type local struct {
	*Queue
}

func (local) Sync(context.Context) error { return nil }

func (j local) Run(ctx context.Context, apply Apply) error {
	defer j.Abandon()
	for closed := false; ; {
		select {
		case <-j.Arrived():
		case <-ctx.Done():
			j.Close()
			closed = true
		}
		// A publisher hands its processor straight to this goroutine, and a short sync does not give
		// it back. Without this, a busy node with few cores would sync for each publisher in turn.
		runtime.Gosched()
		group := j.Take()
		if group.Empty() && closed {
			return nil
		}
		if group.Empty() {
			continue
		}
		outcomes, err := apply(group.Entries())
		if err != nil {
			group.Fail()
			return err
		}
		if len(outcomes) == 1 {
			runtime.Gosched() // on a quiet node, the write to a subscriber then goes before the publisher's answer
		}
		group.Answer(outcomes)
	}
}
