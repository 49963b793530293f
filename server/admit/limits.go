package admit

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fair"
)

// Limits are those that a node's listeners share.
type Limits struct {
	Registry *Registry
	Outbound Outbound

	settings                  *config.Live
	meter                     *fair.Meter
	publishes, reads, watches *rateLimit
	inbound, subscriptions    budget
	short, long, answers      *fair.Turns // of requests that are quick to parse, of the others, and of reads that may be large
}

// NewLimits returns limits of which nothing is used yet. They read the settings at each use, and tell meter what each payer asks for.
func NewLimits(settings *config.Live, users Users, meter *fair.Meter) *Limits {
	const answersAtOnce = 16
	outbound := func() config.Bytes { return settings.Load().Limits.OutboundBytes }
	inbound := func() config.Bytes { return settings.Load().Limits.InboundBytes }
	subscriptions := func() config.Bytes { return settings.Load().Limits.SubscriptionBytes }
	return &Limits{
		Registry:      newRegistry(settings, users, meter, strings.ToLower(rand.Text()[:8])),
		Outbound:      Outbound{budget: budget{limit: outbound, meter: meter, takenBack: errOutboundFull}},
		settings:      settings,
		meter:         meter,
		publishes:     newRate(func() int { return settings.Load().Limits.PublishRate }, 1, "messages", "limits.publish_rate"),
		reads:         newRate(func() int { return settings.Load().Limits.SubscribeRate }, 1, "subscriptions and reads", "limits.subscribe_rate"),
		watches:       newRate(func() int { return settings.Load().Limits.WatchRate }, 10, "newly watched patterns", "limits.watch_rate"),
		inbound:       budget{limit: inbound, meter: meter, full: ErrInboundFull, takenBack: ErrInboundFull},
		subscriptions: budget{limit: subscriptions, meter: meter, full: errSubscriptionsFull, takenBack: errSubscriptionsFull},
		short:         fair.ProcessorTurns(),
		long:          fair.ProcessorTurns(),
		answers:       fair.NewTurns(answersAtOnce),
	}
}

// Share returns an empty share for a request, whose reading ends when reader is dismissed. That is nil if there is nothing to read.
func (l *Limits) Share(payer fair.Payer, reader Dismisser) Share {
	return Share{limits: l, payer: payer, reader: reader}
}

// Pace lets a short request go on. It returns at once unless the payer has many at the same moment. Those then
// queue up here and pass one by one, where they would otherwise all be ahead of others' in Go's own queue.
func (l *Limits) Pace(payer fair.Payer) {
	turn := l.short.Wait(payer)
	turn.End()
}

// AllowPublish counts messages against a payer's rate.
func (l *Limits) AllowPublish(payer fair.Payer, messages int) error {
	return l.allow(l.publishes, payer, messages, fair.Use{Messages: int64(messages)})
}

// AllowRead counts a read or a new subscription against a payer's rate.
func (l *Limits) AllowRead(payer fair.Payer) error {
	return l.allow(l.reads, payer, 1, fair.Use{Reads: 1})
}

// AllowWatch counts the subjects that a subscription adds to /$watchers against a payer's rate.
func (l *Limits) AllowWatch(payer fair.Payer, subjects int) error {
	return l.allow(l.watches, payer, subjects, fair.Use{})
}

func (l *Limits) allow(r *rateLimit, payer fair.Payer, n int, use fair.Use) error {
	if n == 0 {
		return nil
	}
	if err := r.allow(payer, n); err != nil {
		return refuse(l.meter, payer, err)
	}
	l.meter.Add(payer, use)
	return nil
}

// BeginAnswer waits until a payer may have another answer made that could be large. The turn
// must end once that is in [Limits.Outbound], and before anything waits for the client.
func (l *Limits) BeginAnswer(ctx context.Context, payer fair.Payer) (fair.Turn, error) {
	turn, err := l.answers.Take(ctx, payer)
	if err == nil {
		err = l.Outbound.checkUnread(payer)
	}
	if err != nil {
		turn.End()
	}
	return turn, err
}
