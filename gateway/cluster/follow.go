package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wait"
)

// An interruption is trouble with NATS that a new consumer may not have.
type interruption struct{ error }

// follow applies the stream. It does not use JetStream's ordered consumer, which moves past
// a gap, and on into a re-created stream, without a word.
func (j *streamJournal) follow(ctx context.Context, apply journal.Apply) error {
	timeout := j.member.config.Cluster.Timeout
	for heard := time.Now(); ; {
		err := j.consume(ctx, apply, &heard)
		switch {
		case ctx.Err() != nil:
			return nil
		case !errors.As(err, new(interruption)):
			j.member.gap.Store(errors.Is(err, errGap))
			return err
		case time.Since(heard) > timeout:
			return fmt.Errorf("nothing has come from the stream for %s: %w", timeout, plain(err))
		}
		j.member.log.Debug("following the stream anew", "error", err)
		wait.Sleep(ctx, retryPause)
	}
}

// consume applies what one consumer delivers, and notes when it last got somewhere.
// A consumer ends with its stream, so all that it delivers is from the stream that subscribe checked.
func (j *streamJournal) consume(ctx context.Context, apply journal.Apply, heard *time.Time) error {
	ctx, cancel := j.member.elections.untilNext(ctx) // the old leader may have had the consumer, and be gone
	defer cancel()
	messages, err := j.subscribe(ctx)
	if err != nil {
		return err
	}
	defer messages.stop()

	// Probes keep the stream moving, so silence means that the consumer or its server has gone.
	// It can also mean a large message on its way, so each consumer in a row waits about twice as long as the last.
	const silence = probeInterval * 3 / 2
	stalled := time.Since(*heard)
	maxWait := max(silence, min(stalled, j.member.config.Cluster.Timeout-stalled))
	for delivered := uint64(1); ; delivered++ {
		waiting, cancel := context.WithTimeout(ctx, maxWait)
		msg, err := messages.next(waiting)
		cancel()
		if err != nil {
			return interruption{err}
		}
		j.member.lag.Store(msg.pending)

		seq, want := msg.seq, j.position.seq+1
		switch {
		case msg.count != delivered:
			return interruption{errors.New("a delivery was lost on its way")}
		case seq == want:
			if err := j.applyMessage(msg.data, apply); err != nil {
				j.member.lag.Add(1) // the one in hand
				return fmt.Errorf("stopped at message %d of the stream: %w", seq, err)
			}
			*heard, maxWait = time.Now(), silence+transferTime(msg.data)
		case seq == j.position.seq && checksum(msg.data) != j.position.checksum:
			return fmt.Errorf("message %d of the stream is not the one that this node applied, so NATS has lost data; %s", seq, resetAdvice)
		case seq > want:
			return fmt.Errorf("%w: this node needs message %d and the next is %d", errGap, want, seq)
		case seq < j.position.seq:
			return interruption{fmt.Errorf("got message %d in place of %d", seq, want)}
		}
	}
}

// subscribe starts a consumer on the last message applied, so that it can be compared.
func (j *streamJournal) subscribe(ctx context.Context) (feed, error) {
	messages, err := j.member.openFeed(ctx, max(j.position.seq, 1))
	if err != nil {
		return nil, subscribeFailure(err)
	}
	s, err := j.member.streams.inspect(ctx)
	if err != nil {
		err = subscribeFailure(err)
	} else {
		err = j.position.continuedBy(s)
	}
	if err != nil {
		messages.stop()
		return nil, err
	}
	return messages, nil
}

func subscribeFailure(err error) error {
	if refused(err) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return interruption{err}
}

// applyMessage applies the next stream message in one batch with the position after it.
func (j *streamJournal) applyMessage(data []byte, apply journal.Apply) error {
	e, err := decodeEnvelope(data)
	if err != nil {
		return fmt.Errorf("%w; if a newer Tidegate wrote it, upgrade this node", err)
	}
	fresh := j.position.advance(&e, checksum(data))
	if !fresh {
		e.entries = nil
	}
	e.entries = append(e.entries, j.position.encode())
	if e.sender != j.sender {
		e.entries = append(e.entries, entry.FromPeer{})
	}
	j.reached.Store(j.position.seq)
	outcomes, err := apply(e.entries)
	if err != nil {
		return err
	}
	j.noteApplied()
	if !fresh {
		outcomes = nil
	}
	if e.sender == j.sender {
		j.live = true
		j.answer(e.counter, outcomes)
		return nil
	}
	if !j.live || e.claim == (claim{}) {
		return nil
	}
	if err := j.audit.hear(e.claim, e.sender, j.sender, j.position.senders, time.Now()); err != nil {
		return errors.Join(divergence(err.Error()), j.store.MarkDiverged(err.Error()))
	}
	return nil
}

// noteApplied shows the state of the store to the node's other goroutines.
func (j *streamJournal) noteApplied() {
	state := j.store.State()
	j.member.state.Store(&state)
	if state.Level >= member.Shared {
		j.audit.applied(j.position.seq, state.Digest)
		j.claim.Store(&claim{address: j.member.address, seq: j.position.seq, digest: state.Digest})
	}
}
