package session

import (
	"log/slog"
	"net/netip"
	"sync/atomic"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/auth"
)

// A Host is what the sessions of all listeners share. It lasts as long as its gateway.
type Host struct {
	Node     string
	Config   *config.Config // the server's own, to be read at each use
	Gateway  *gateway.Gateway
	Limits   *admit.Limits
	Verifier *auth.Verifier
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

// AllowPublish counts messages against the caller's publish rate, by whichever listener they came.
func (h *Host) AllowPublish(caller *grant.Caller, from netip.Addr, messages int) error {
	if messages == 0 {
		return nil
	}
	return h.Limits.Publishes.Allow(caller, from, messages)
}
