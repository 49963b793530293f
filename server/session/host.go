package session

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/recent"
)

// A Host is what the sessions of all listeners share. It lasts as long as its gateway.
type Host struct {
	Node     string
	Config   *config.Live
	Gateway  *gateway.Gateway
	Limits   *admit.Limits
	Verifier *auth.Verifier
	Events   *recent.Log // outlasts the host
	Log      *slog.Logger

	ending atomic.Pointer[Ending]
}

// An Ending is what a client is told when the server closes its session.
type Ending struct {
	Status uint16 // a WebSocket's close code, which another listener maps to its own
	Cause  error
}

// Drain closes each session as soon as the publishes that it has accepted have their answers.
func (h *Host) Drain(ending Ending) {
	h.ending.Store(&ending)
	h.Limits.Registry.Each(func(c admit.Client) { c.(*Session).closeIfDrained() })
}

// Ending returns what was given to [Host.Drain], or nil before that.
func (h *Host) Ending() *Ending {
	return h.ending.Load()
}

// Publish serves a request that publishes and waits for the outcome. It ends the turn of share before it waits.
func (h *Host) Publish(ctx context.Context, caller *grant.Caller, share *admit.Share, drafts []message.Draft) ([]message.Result, error) {
	share.Parsed()
	if err := h.Limits.AllowPublish(caller.Payer(), len(drafts)); err != nil {
		return nil, err
	}
	if caller.Claims != nil {
		ctx = rights.Yielding(ctx, share.Yield)
	}
	return h.Gateway.Publisher.Publish(ctx, caller, drafts, share.Submitted)
}

// BeginRead admits a request for a page, and waits until this node has all that any had acknowledged. It returns [admit.Limits.BeginAnswer].
func (h *Host) BeginRead(ctx context.Context, payer fair.Payer) (fair.Turn, error) {
	if err := h.Limits.AllowRead(payer); err != nil {
		return fair.Turn{}, err
	}
	if err := h.Gateway.Sync(ctx); err != nil {
		return fair.Turn{}, err
	}
	return h.Limits.BeginAnswer(ctx, payer)
}

// Reading returns the context for a read that holds the turn from [Host.BeginRead].
func Reading(ctx context.Context, caller *grant.Caller, turn *fair.Turn) context.Context {
	if caller.Claims == nil {
		return ctx
	}
	return rights.Yielding(ctx, turn.Yield)
}

// Report is [gateway.Reports.Get]. It waits only for as long as the node serves, and the caller's token is good.
func (h *Host) Report(ctx context.Context, caller *grant.Caller, q wire.ReportQuery) (wire.Report, error) {
	valid := func() error { return cmp.Or(caller.Expired(clock.Now()), h.Gateway.Revocations.Revoked(caller)) }
	report, err := h.Gateway.Reports.Get(ctx, caller, q, func() bool { return h.Ending() == nil && valid() == nil })
	if err == nil && q.Wait > 0 {
		err = valid()
	}
	return report, err
}
