// Package gateway is a node as its listeners see it. It checks what callers ask for, proposes
// the entries to a journal, and passes each commit of the state machine on to subscriptions
// and workers. It knows no HTTP and no socket.
package gateway

import (
	"context"
	"log/slog"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/dispatch"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/presence"
	"github.com/tidegate/tidegate/gateway/revocation"
	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/gateway/tenant"
	"github.com/tidegate/tidegate/gateway/view"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
)

// A Gateway serves publishers and subscribers from one store.
type Gateway struct {
	Publisher   *Publisher
	Reader      *Reader
	Views       *view.Views
	Consumers   *Consumers
	Reports     *Reports
	Sources     *Sources
	MQTT        *MQTT
	Erasures    *Erasures
	Revocations *revocation.Table
	Rights      *rights.Authority
	Counters    *Counters
	Usage       *Usage
	Presence    *presence.Reporter

	*parts
	drops *dropLog
}

// parts are what the types of this package share.
type parts struct {
	config      *config.Live
	log         *slog.Logger
	store       *history.Store
	journal     journal.Journal
	hub         *fanout.Hub
	dispatcher  *dispatch.Dispatcher
	outgoing    *dispatch.MQTT
	directory   *dispatch.Directory
	inspector   *inspector
	policy      *policy.Live
	capacity    *capacity
	tenants     *tenant.Table
	usage       *Usage
	rights      *rights.Authority
	revocations *revocation.Table
	cluster     journal.Replicated // nil on a single node
}

// Sync returns once this node has applied all that any node had acknowledged before the call.
func (g *Gateway) Sync(ctx context.Context) error {
	return g.journal.Sync(ctx)
}

// Users is what a node's connections ask and tell about their users.
type Users struct {
	*revocation.Table
	*presence.Reporter
}

// Users returns those of g.
func (g *Gateway) Users() Users {
	return Users{g.Revocations, g.Presence}
}

// Seq returns the seq of the newest guaranteed message.
func (g *Gateway) Seq() uint64 {
	return g.hub.State().Head
}

// ResumeRetention ends a pause. It checks no grant.
func (g *Gateway) ResumeRetention(ctx context.Context) error {
	_, err := journal.Commit(ctx, g.journal, entry.ResumeRetention{})
	return err
}

// RetentionPaused reports whether retention leaves some data alone.
func (g *Gateway) RetentionPaused() bool {
	return g.hub.State().Pause != history.Pause{}
}
