package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wait"
)

// A source that was refused for lack of room takes nothing more until there is some. What it
// lacked is stored as the Next of a mark, so that no restart and no other node finds out again
// at the broker's expense. No broker has a partition of this name.
const shortageMark = " shortage"

// roomEvery is how often a source that waits looks at the gateway. The broker is not asked.
const roomEvery = 250 * time.Millisecond

func (in *intake) shortage() gateway.Shortage {
	return gateway.Shortage(in.marks[shortageMark].Next)
}

func (in *intake) setShortage(ctx context.Context, s gateway.Shortage) error {
	if s == in.shortage() {
		return nil
	}
	return in.commit(ctx, &load{to: map[string]Mark{shortageMark: {Next: uint64(s)}}}, in.gateway.Sources.IngestPastLimits)
}

func (in *intake) block(cause error) {
	in.blocked.Store(true)
	in.update(func(s *Status) { s.State, s.Error = Failing, fault.WithoutIndex(cause).Error() })
}

func (in *intake) Recovering() bool {
	return in.shortage() != 0
}

func (in *intake) Recovered(ctx context.Context) error {
	if err := in.setShortage(ctx, 0); err != nil {
		return err
	}
	if in.blocked.Swap(false) {
		in.update(func(s *Status) { s.State, s.Error = Connected, "" })
	}
	return nil
}

func (in *intake) AwaitRoom(ctx context.Context) error {
	for {
		full := in.gateway.Sources.Lacks(in.shortage()|gateway.ShortOfDisk, in.refusal)
		if full == nil {
			return nil
		}
		if !in.alone && full.Shortage == gateway.ShortOfDisk {
			return full // another node may have room
		}
		in.block(full)
		if !wait.Sleep(ctx, roomEvery) {
			return ctx.Err()
		}
	}
}

func (in *intake) Store(ctx context.Context, records []Record) error {
	for {
		stored, err := in.Offer(ctx, records)
		if err != nil {
			return err
		}
		records = records[stored:]
		if len(records) == 0 {
			return in.Recovered(ctx)
		}
		if err := in.AwaitRoom(ctx); err != nil {
			return err
		}
	}
}

func (in *intake) Offer(ctx context.Context, records []Record) (stored int, err error) {
	var refusal *gateway.FullError
	for stored < len(records) {
		l := in.load(records[stored:])
		switch err := in.commit(ctx, l, in.gateway.Sources.Ingest); {
		case err == nil:
			stored += len(l.records)
		case errors.As(err, &refusal):
			records = records[:stored+l.countBefore(fault.Public(err).Index)]
		default:
			return stored, err
		}
	}
	if refusal == nil {
		return stored, nil
	}
	in.refusal = refusal
	in.block(refusal)
	return stored, in.setShortage(ctx, in.shortage()|refusal.Shortage)
}

func (in *intake) Keep(ctx context.Context, r Record) error {
	records := []Record{r}
	if stored, err := in.Offer(ctx, records); err != nil || stored == 1 {
		return err
	}
	return in.commit(ctx, in.load(records), in.gateway.Sources.IngestPastLimits)
}
