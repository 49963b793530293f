package server

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/gateway/cluster"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/health"
)

const healthTopic = "health"

// Health implements [httpapi.Node].
func (s *Server) Health(ctx context.Context) wire.Health {
	return s.health.Health(ctx)
}

// A watcher gathers the facts for a server's monitor. It implements [health.Node].
type watcher struct {
	*health.Monitor
	server *Server
	disk   vfs.FS
	member atomic.Pointer[cluster.Member] // a peer may ask while the server's own is being set
}

func newWatcher(s *Server, disk vfs.FS) *watcher {
	w := &watcher{server: s, disk: disk}
	w.Monitor = health.NewMonitor(w)
	return w
}

// start runs the monitor until ctx ends or stop is called.
func (w *watcher) start(ctx context.Context) (stop func()) {
	w.member.Store(w.server.member)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (w *watcher) answer([]byte) any {
	return w.Report()
}

func (w *watcher) AskPeers(ctx context.Context) []cluster.Answer[health.Report] {
	return cluster.Ask[health.Report](ctx, w.member.Load(), healthTopic, nil)
}

// ready returns the instance if it serves.
func (w *watcher) ready() *instance {
	in := w.server.instance.Load()
	if in == nil || !in.caughtUp.Load() || in.Ending() != nil {
		return nil
	}
	return in
}

func (w *watcher) Survey(ctx context.Context, visit func(*health.Consumer)) bool {
	in := w.ready()
	if in == nil {
		return false
	}
	var c health.Consumer
	err := in.Gateway.Consumers.Survey(ctx, health.Watches, func(s consume.Standing) {
		c = health.Consumer{Standing: s, Breaker: in.bridges.Breaker(*s.Settings)}
		visit(&c)
	})
	return err == nil
}

func (w *watcher) Facts() health.Facts {
	s := w.server
	f := health.Facts{Now: clock.Millis(), Address: s.address, State: wire.NodeJoining, Disk: w.measureDisk(), Certificate: w.certificate(), Reload: w.lastReload()}
	f.Provider, f.HasVoters = w.provider(), s.config.Load().Cluster.Embedded()
	in := w.ready()
	if in != nil {
		f.State = wire.NodeReady
		addInstance(&f, in)
	}
	m := w.member.Load()
	if m != nil {
		addCluster(&f, m)
	}
	return f
}

// measureDisk asks the system, since a node that has left its cluster for lack of space has no store that would.
func (w *watcher) measureDisk() *wire.Disk {
	cfg := w.server.config.Load()
	usage, err := w.disk.GetDiskUsage(cfg.DataDir)
	if err != nil {
		return nil
	}
	return &wire.Disk{FreeBytes: int64(usage.AvailBytes), TotalBytes: int64(usage.TotalBytes), ReserveBytes: int64(cfg.Limits.FreeDiskBytes)}
}

// certificate returns the one that a new client would get.
func (w *watcher) certificate() *health.Certificate {
	if w.server.tls == nil {
		return nil
	}
	pair, err := w.server.tls.GetCertificate(nil)
	if err != nil || pair.Leaf == nil {
		return nil
	}
	leaf := pair.Leaf
	return &health.Certificate{From: leaf.NotBefore.UnixMilli(), Until: leaf.NotAfter.UnixMilli(), SelfSigned: bytes.Equal(leaf.RawIssuer, leaf.RawSubject)}
}

func (w *watcher) provider() health.Provider {
	status := w.server.verifier.ProviderStatus()
	p := health.Provider{HasKeys: status.HasKeys}
	if status.Trouble != nil {
		p.Error = consume.ShortError(status.Trouble.Error())
	}
	return p
}

func (w *watcher) lastReload() health.Reload {
	last := w.server.reloader.Last()
	r := health.Reload{NeedsRestart: last.NeedsRestart}
	if last.Err != nil {
		r.Time, r.Error = last.Time.UnixMilli(), consume.ShortError(last.Err.Error())
	}
	return r
}

func addInstance(f *health.Facts, in *instance) {
	g := in.Gateway
	v := g.Vitals()
	f.Limits = []wire.Stock{
		{Setting: health.ConnectionsLimit, Used: int64(in.Limits.Registry.Connections()), Limit: int64(in.Config.Load().Limits.Connections)},
		{Setting: health.SubjectsLimit, Used: v.Subjects.Used, Limit: v.Subjects.Limit},
		{Setting: health.KeysLimit, Used: v.Keys.Used, Limit: v.Keys.Limit},
		{Setting: health.DelayedLimit, Used: v.Delayed.Used, Limit: v.Delayed.Limit},
	}
	f.Shortages = map[string]uint64{
		health.SubscriptionsLimit: in.Limits.SubscriptionShortages(),
		health.QueriesLimit:       g.Views.Shortages(),
		health.SessionsLimit:      g.MQTT.Stats().Refused,
	}
	_, refused := g.TenantTotals()
	f.Applying, f.TenantRefusals = v.Applying, refused.PublishRate+refused.MaxSubjects
	f.RightsDown, f.RetentionPaused = g.Rights.Stats().BackingOff, g.RetentionPaused()
	for _, source := range in.bridges.Sources() {
		status := source.Status()
		_, skipped := g.Counters.Ingested(status.Name)
		f.Sources = append(f.Sources, health.Source{Name: status.Name, Failing: status.State == bridge.Failing, Error: status.Error, Skipped: skipped})
	}
}

func addCluster(f *health.Facts, m *cluster.Member) {
	f.Members, f.Waiting = m.Nodes().Nodes, m.Obstacle()
	for _, n := range f.Members {
		if n.Self {
			f.State = n.State
		}
	}
	quorum, known := m.Quorum()
	if known {
		f.Quorum = &quorum
	}
}
