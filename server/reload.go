package server

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/machine"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/auth"
)

// A reloadOutcome is how an attempt to reload the settings ended.
type reloadOutcome struct {
	Time         time.Time // zero if there has been none
	Err          error     // why it changed nothing; its text holds no secret
	NeedsRestart []string  // the settings that the last good attempt had to leave as they were
}

// A reloader gives a running server new settings. It first does all that can fail, and only then switches.
type reloader struct {
	server   *Server
	load     func() (config.Loaded, error)
	level    *slog.LevelVar
	stopping atomic.Bool
	last     atomic.Pointer[reloadOutcome]
	loaded   atomic.Int64 // when the running settings were read, in milliseconds since 1970

	mu       sync.Mutex // held for a whole attempt, so the last to read the settings is the last to switch
	fromFile bool       // of the running settings
}

// ReloadFrom says how the first settings were read, where [Server.Reload] gets the next, and which level of the log follows them.
// It must come before [Server.Serve]. Without it, a reload reads again only the files of keys that the first settings name.
func (s *Server) ReloadFrom(first config.Loaded, load func() (config.Loaded, error), level *slog.LevelVar) {
	s.reloader.fromFile, s.reloader.load, s.reloader.level = first.FromFile, load, level
}

// Reload reads the settings again, applies all that need no restart, and logs the outcome. After an error nothing has changed.
func (s *Server) Reload(ctx context.Context) (wire.Reloaded, error) {
	return s.reloader.reload(ctx)
}

func (r *reloader) init(s *Server, first config.Config) {
	r.server, r.load, r.level = s, func() (config.Loaded, error) { return config.Loaded{Config: first}, nil }, new(slog.LevelVar)
	r.loaded.Store(time.Now().UnixMilli())
	register := func(name, help string, value func() float64) {
		s.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "tidegate_" + name, Help: help}, value))
	}
	register("reload_successful", "0 if the last reload of the settings was refused.", func() float64 { return oneIf(r.Last().Err == nil) })
	register("reload_timestamp_seconds", "When the running settings were read, at the start or by a reload.", func() float64 { return float64(r.loaded.Load()) / 1000 })
	register("reload_needs_restart", "Settings that have changed, and keep their running values until a restart.", func() float64 { return float64(len(r.Last().NeedsRestart)) })
}

// Last returns the outcome of the latest attempt, without waiting for one that is under way.
func (r *reloader) Last() reloadOutcome {
	last := r.last.Load()
	if last == nil {
		return reloadOutcome{}
	}
	return *last
}

func (r *reloader) reload(ctx context.Context) (wire.Reloaded, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopping.Load() {
		return wire.Reloaded{}, restarting.Cause
	}
	ctx = context.WithoutCancel(ctx) // each step that waits has a limit, and a caller who leaves makes no file bad
	log := r.server.log
	next, err := r.prepare(ctx)
	if err != nil {
		log.Error("the settings were not reloaded, and stay as they were", "error", err)
		r.last.Store(&reloadOutcome{Time: time.Now(), Err: err, NeedsRestart: r.Last().NeedsRestart})
		return wire.Reloaded{}, fault.Errorf(fault.BadRequest, "%v; nothing has changed, so mend that and reload again", err)
	}
	for _, change := range r.server.config.Load().PlainChanges(next.config) {
		log.Info("changing a setting", "setting", change.Key, "from", change.From, "to", change.To)
	}
	r.apply(ctx, next)
	r.loaded.Store(time.Now().UnixMilli())
	r.last.Store(&reloadOutcome{Time: time.Now(), NeedsRestart: next.needsRestart})
	log.Info("reloaded the settings", "changed", strings.Join(next.changed, ", "))
	if len(next.needsRestart) > 0 {
		log.Warn("some settings keep their running values until a restart", "settings", strings.Join(next.needsRestart, ", "))
	}
	return wire.Reloaded{Node: r.server.node, Changed: next.changed, NeedsRestart: next.needsRestart}, nil
}

// prepared is new settings, and what had to be read or fetched for them.
type prepared struct {
	config                config.Config
	fromFile              bool
	changed, needsRestart []string
	trust                 *auth.Trust
	authorizeKey          []byte // nil without auth.authorize_url
}

func (r *reloader) prepare(ctx context.Context) (p prepared, _ error) {
	s, running := r.server, r.server.config.Load()
	wanted, err := r.load()
	if err != nil {
		return p, err
	}
	current := config.Loaded{Config: *running, FromFile: r.fromFile}
	if err := current.CheckWhole(wanted); err != nil {
		return p, err
	}
	p.fromFile = wanted.FromFile
	if p.config, p.needsRestart, err = running.Reloaded(wanted.Config); err != nil {
		return p, err
	}
	fitToFiles(&p.config)
	p.changed = running.Changes(p.config)
	if err := checkBridges(running, &p.config); err != nil {
		return p, err
	}
	if p.trust, err = s.verifier.Prepare(ctx, p.config.Auth, s.log); err != nil {
		return p, err
	}
	if p.authorizeKey, err = authorizeKey(&p.config); err != nil {
		return p, err
	}
	if keys := p.trust.Fingerprints(); !slices.Equal(keys, s.verifier.Fingerprints()) {
		p.changed = withKeyFile(p.changed, p.config.Auth)
		if s.member != nil {
			err = s.member.CheckKeys(keys)
		}
	}
	if err != nil {
		return p, err
	}
	return p, s.sockets.SetAside(dialledFiles(&p.config)) // last, since it takes effect
}

func (r *reloader) apply(ctx context.Context, p prepared) {
	s := r.server
	r.fromFile = p.fromFile
	s.config.Store(p.config)
	s.verifier.Use(p.trust)
	r.level.Set(p.config.LogLevel)
	s.mqtt.Reload()
	useAuthorizeKey(s.rights, p.authorizeKey)
	if s.member != nil {
		s.member.Declare(&p.config, p.trust.Fingerprints())
	}
	in := s.instance.Load()
	if in != nil {
		in.followSettings(ctx)
	}
}

// withKeyFile names the setting behind a change of keys, if only the content of a file has changed.
func withKeyFile(changed []string, a config.Auth) []string {
	explains := func(key string) bool {
		return slices.Contains([]string{"auth.secret", "auth.previous_secret", "auth.public_key_file", "auth.jwks_url", "auth.issuer"}, key)
	}
	switch {
	case slices.ContainsFunc(changed, explains):
		return changed
	case a.PublicKeyFile != "":
		return append(changed, "auth.public_key_file")
	default:
		return append(changed, "auth.secret") // the one in the data directory
	}
}

// fitToFiles lowers limits.connections to what the limit of open files allows.
func fitToFiles(cfg *config.Config) {
	_, lasting := machine.AcceptedFiles(cfg.Dials())
	cfg.Limits.Connections = min(cfg.Limits.Connections, lasting)
}

// dialledFiles returns how many of the files that clients could have go to webhooks and brokers instead.
func dialledFiles(cfg *config.Config) int {
	if !cfg.Dials() {
		return 0
	}
	return machine.DialledFiles()
}
