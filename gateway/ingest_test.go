package gateway

import (
	"errors"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

func TestOnlyTheHolderOfALeaseMovesAMarkAndOnlyFromWhereItIs(t *testing.T) {
	r := newReplica(config.Default())
	lease := func(holder uint64, now int64) entry.Entry {
		return entry.Lease{Bridge: "b", Holder: holder, Time: now, Until: now + 10}
	}
	ingest := func(holder, from, to uint64) entry.Entry {
		return entry.Ingest{
			Bridge: "b", Holder: holder, From: map[string]entry.Mark{"p": {Next: from}}, To: map[string]entry.Mark{"p": {Next: to}},
			Publish: entry.Publish{Time: 1, Items: []entry.Item{{Message: message.Message{Subject: "/a", Data: []byte("1")}, Guaranteed: true}}},
		}
	}
	for i, step := range []struct {
		entry.Entry
		counts bool
	}{
		{ingest(1, 0, 1), false},
		{lease(1, 100), true},
		{lease(2, 109), false},
		{ingest(1, 0, 1), true},
		{ingest(1, 0, 1), false},
		{lease(2, 110), true},
		{ingest(1, 1, 2), false},
		{ingest(2, 1, 2), true},
		{lease(1, 111), false},
	} {
		if err := must(r.apply([]entry.Entry{step.Entry}))[0].Err; errors.Is(err, state.ErrNotTheReader) == step.counts {
			t.Fatalf("step %d, %+v, came to %v", i, step, err)
		}
		must(0, r.store.Close())
		r.open()
	}
	defer r.store.Close()
	if got := must(r.store.SourceStates())["b"]; r.Seq() != 2 || got.Published != 2 || got.Marks["p"].Next != 2 {
		t.Errorf("%d messages, and %+v", r.Seq(), got)
	}
}
