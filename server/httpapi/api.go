// Package httpapi is a node's HTTP routes, Server-Sent Events among them. It decides who
// a request is from, and turns it into calls of the gateway and their results into an answer.
package httpapi

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/mqtt"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/users"
)

// Options are what the routes need for as long as the server runs.
type Options struct {
	Node     Node
	MQTT     *mqtt.Listener
	Users    *users.Directory
	Config   *config.Live
	Verifier *auth.Verifier
	Metrics  *prometheus.Registry
	OpenAPI  []byte // the document, as JSON
	Log      *slog.Logger
}

// A Node is the server, as its routes see it.
type Node interface {
	// Backend returns the latest, or nil if there has been none, and an error unless it takes requests.
	Backend() (*Backend, error)
	// Nodes describes the cluster, or this node alone.
	Nodes() wire.Nodes
	// Reload reads this node's settings again.
	Reload(context.Context) (wire.Reloaded, error)
	// Health returns what is wrong with the cluster, or with this node alone.
	Health(context.Context) wire.Health
	// RemoveNode takes a member out of the cluster.
	RemoveNode(ctx context.Context, name string, force bool) error
	// CountWorkers returns how many workers each of the named consumers has, on this node and on the peers that answer in time.
	CountWorkers(ctx context.Context, names []string) []int
}

// A Backend is what requests are served from. A cluster's node has a new one each time that it joins.
type Backend struct {
	*session.Host
	Store *history.Store
	Conns *netio.Group
	Sinks Sinks
}

// Sinks are the webhooks and bridges to which this node delivers consumers' messages.
type Sinks interface {
	// Prepare completes the sink of settings about to be defined, and refuses one that this node could not open.
	Prepare(context.Context, *consume.Settings) error
	// Breaker returns this node's breaker for a consumer.
	Breaker(consume.Settings) consume.Breaker
}

// An api is what all requests share.
type api struct {
	Options
	refusals  *prometheus.CounterVec
	backingUp sync.Mutex
}

// A call is a request from a known caller, to a backend that is ready. The gateway checks the caller's grant.
type call struct {
	echo.Context
	*Backend
	caller *grant.Caller
	api    *api

	share    admit.Share
	upload   upload
	answer   fair.Turn // while a page is being made
	subjects []string  // that a refusal is about, if the path does not tell
}

func (c *call) from() netip.Addr {
	return c.api.proxies().clientAddress(c.Request())
}

// New returns the routes, and adds their count of errors to the metrics.
func New(options Options) *echo.Echo {
	a := &api{Options: options}
	a.refusals = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "tidegate_http_errors_total", Help: "HTTP requests that failed, by the code of their error."}, []string{"code"})
	for code := range statuses {
		a.refusals.WithLabelValues(string(code))
	}
	a.Metrics.MustRegister(a.refusals)
	return a.routes()
}
