package admit

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/wire"
)

// Callers returns the n payers who take the largest share of anything, given the bytes that each has in the journal's queue and in queries.
func (l *Limits) Callers(n int, queued, queries map[fair.Payer]int64) []wire.Caller {
	all := callerTable{}
	for payer, count := range l.Registry.byPayer() {
		all.of(payer).Connections = count
	}
	for payer, bytes := range l.subscriptions.byPayer() {
		all.of(payer).SubscriptionBytes = bytes
	}
	for payer, bytes := range l.inbound.byPayer() {
		all.of(payer).InboundBytes = bytes
	}
	for payer, bytes := range l.Outbound.byPayer() {
		all.of(payer).OutboundBytes = bytes
	}
	for payer, bytes := range queued {
		all.of(payer).QueuedBytes = bytes
	}
	for payer, bytes := range queries {
		all.of(payer).QueryBytes = bytes
	}
	recent, span := l.meter.Recent(time.Now())
	seconds := max(span.Seconds(), 1)
	for payer, use := range recent {
		c := all.of(payer)
		c.PublishRate, c.ReadRate, c.RefusalRate = float64(use.Messages)/seconds, float64(use.Reads)/seconds, float64(use.Refusals)/seconds
		c.Cores = use.Work.Seconds() / seconds
	}
	delete(all, fair.Payer{})

	for _, c := range all {
		c.Share = l.shareOf(c)
	}
	sorted := slices.SortedFunc(maps.Values(all), func(a, b *wire.Caller) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Name, b.Name))
	})
	heaviest := make([]wire.Caller, min(n, len(sorted)))
	for i := range heaviest {
		heaviest[i] = *sorted[i]
	}
	return heaviest
}

// shareOf returns the largest part of any limit that a caller takes.
func (l *Limits) shareOf(c *wire.Caller) float64 {
	s := &l.settings.Load().Limits
	return min(1, max(
		float64(c.Connections)/float64(s.Connections),
		float64(c.SubscriptionBytes)/float64(s.SubscriptionBytes),
		float64(c.QueryBytes)/float64(s.QueryBytes),
		float64(c.InboundBytes+c.QueuedBytes)/float64(s.InboundBytes),
		float64(c.OutboundBytes)/float64(s.OutboundBytes),
		c.PublishRate/float64(s.PublishRate),
		c.ReadRate/float64(s.SubscribeRate),
		c.Cores/float64(runtime.GOMAXPROCS(0)),
	))
}

type callerTable map[fair.Payer]*wire.Caller

func (t callerTable) of(payer fair.Payer) *wire.Caller {
	if t[payer] == nil {
		t[payer] = &wire.Caller{Payer: payer}
	}
	return t[payer]
}
