package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/wait"
)

// sent is a group whose envelope is on its way through the stream.
type sent struct {
	counter uint64
	group   journal.Group
	bytes   int64
	time    time.Time
}

// A rejected envelope is one that repeating would not get into the stream. The error is for its publisher.
type rejected struct {
	error
	mayBeStored bool // by an earlier attempt, which went unanswered
}

// send puts the waiting entries into the stream, one envelope at a time so that none overtakes another.
func (j *streamJournal) send(ctx context.Context) error {
	for {
		err := j.sendGroup(ctx, j.next(ctx))
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func takesNoWrites(cause error) error {
	return fmt.Errorf("NATS is running, but takes no writes: %w", cause)
}

// sendGroup sends a group as one envelope. If NATS will not have that, it sends each half, so that an
// entry is rejected only for its own size. One half of a single entry is a probe: if that is rejected too,
// the node cannot go on.
func (j *streamJournal) sendGroup(ctx context.Context, group journal.Group) error {
	err := j.sendEnvelope(ctx, group)
	r, ok := errors.AsType[rejected](err)
	if !ok {
		return err
	}
	switch {
	case group.Empty():
		return takesNoWrites(r.error)
	case r.mayBeStored: // a probe's return settles it, as it does any envelope that went missing
		return j.sendGroup(ctx, journal.Group{})
	}
	j.withdraw()
	first, second := group.Halves()
	if second.Empty() {
		first.Answer([]entry.Outcome{{Err: r.error}})
	} else if err := j.sendGroup(ctx, first); err != nil {
		second.Fail()
		return err
	}
	return j.sendGroup(ctx, second)
}

// sendEnvelope returns once a majority has the group. Whatever the outcome, the group is left pending.
func (j *streamJournal) sendEnvelope(ctx context.Context, group journal.Group) error {
	j.counter++
	e := envelope{sender: j.sender, counter: j.counter, base: j.known.Load(), claim: *j.claim.Load(), entries: group.Entries()}
	data := e.encode()
	j.mu.Lock()
	j.pending = append(j.pending, sent{e.counter, group, int64(len(data)), time.Now()})
	j.mu.Unlock()

	seq, err := j.publish(ctx, e.counter, data)
	switch {
	case err != nil:
		return err
	case seq <= e.base:
		return fmt.Errorf("the stream went back from message %d to %d", e.base, seq)
	}
	j.known.Store(seq)
	return nil
}

// withdraw takes back the newest pending group, of which the stream has no copy.
func (j *streamJournal) withdraw() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending = j.pending[:len(j.pending)-1]
}

// outrunning reports whether the newest pending envelope could push an earlier one out of the stream unread,
// or would leave an urgent entry much to wait behind.
// A probe always goes, since only its return settles an envelope that went missing.
func (j *streamJournal) outrunning() bool {
	const maxAhead = 2 << 20
	j.mu.Lock()
	defer j.mu.Unlock()
	var bytes int64
	for _, s := range j.pending {
		bytes += s.bytes
	}
	return len(j.pending) > 1 && !j.pending[len(j.pending)-1].group.Empty() && bytes > min(maxAhead, j.member.streams.capacity.unreadBytes())
}

// next waits for a group, and returns an empty one when a probe is due.
func (j *streamJournal) next(ctx context.Context) journal.Group {
	probe := time.NewTimer(min(probeInterval, j.member.config.Cluster.Timeout/4))
	defer probe.Stop()
	for {
		select {
		case <-j.Arrived():
			group := j.Take()
			if !group.Empty() {
				return group
			}
			continue
		case <-probe.C:
		case <-ctx.Done():
		}
		return j.Take()
	}
}

// publish repeats data until a majority has it or it is [rejected]. An attempt that failed may still have been stored.
func (j *streamJournal) publish(ctx context.Context, counter uint64, data []byte) (seq uint64, err error) {
	if err := j.member.streams.checkSize(ctx, int64(len(data))); err != nil {
		return 0, rejected{error: err}
	}
	for j.outrunning() {
		if !wait.Sleep(ctx, time.Millisecond) {
			return 0, ctx.Err()
		}
	}

	timeout := j.member.config.Cluster.Timeout
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	subject, since := j.member.streams.journalSubject(j.epoch), time.Now()
	for repeat := false; ; repeat = true {
		ack, err := j.attempt(ctx, subject, data)
		if err == nil {
			return ack.Sequence, nil
		}
		if cause := j.member.streams.rejection(err); cause != nil {
			return 0, rejected{cause, repeat}
		}
		if j.member.conn.IsClosed() {
			return 0, err
		}
		if !wait.Sleep(ctx, retryPause) {
			return 0, fmt.Errorf("no majority of NATS has taken a write for %s: %w", timeout, plain(err))
		}
		if seq, ok := j.echoed(counter); ok {
			return seq, nil
		}
		j.member.moveOn(&since)
	}
}

func (j *streamJournal) attempt(ctx context.Context, subject string, data []byte) (*jetstream.PubAck, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2+transferTime(data))
	defer cancel()
	ctx, cancel = j.member.elections.untilNext(ctx)
	defer cancel()
	return j.member.js.Publish(ctx, subject, data, jetstream.WithRetryAttempts(0))
}

// echoed returns the seq of an envelope that has come back, which confirms it as well as NATS's answer would.
func (j *streamJournal) echoed(counter uint64) (seq uint64, ok bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.echo.seq, j.echo.counter == counter
}

// answer hands outcomes to the group that this node sent with the given counter, or fails it
// if there are none. A later copy of the envelope finds nobody waiting.
func (j *streamJournal) answer(counter uint64, outcomes []entry.Outcome) {
	j.mu.Lock()
	if counter > j.echo.counter {
		j.echo = sender{j.sender, counter, j.position.seq}
	}
	n := 0
	for n < len(j.pending) && j.pending[n].counter <= counter {
		n++
	}
	settled := j.pending[:n]
	j.pending = j.pending[n:]
	j.mu.Unlock()

	for _, s := range settled {
		if s.counter == counter && outcomes != nil {
			j.current.Store(new(s.time))
			s.group.Answer(outcomes)
		} else {
			s.group.Fail()
		}
	}
}
