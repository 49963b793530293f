package gateway

import (
	"context"
	"reflect"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
)

// findOrCreate is find, after making the consumer if a template has that name for the caller.
func (cs *Consumers) findOrCreate(ctx context.Context, caller *grant.Caller, name string) (id uint64, s *consume.Settings, err error) {
	template, user := cs.config.Load().Templates.For(name)
	if id, _ := cs.directory.Find(name); id != 0 || template == nil || user != grant.Segment(caller.User) {
		return cs.find(ctx, name)
	}
	settings, err := template.Expand(user)
	if err == nil && !settings.HasSink() {
		_, err = journal.Commit(ctx, cs.journal, charged(caller, entry.Define{Settings: settings, If: entry.Absent}, true))
	}
	if err != nil {
		return 0, nil, err
	}
	return cs.find(ctx, name)
}

// A templateSweep brings the consumers of templates up to date. It makes a pass after a reload, and whenever
// the members have come to agree on the templates, so that no two undo each other's work.
type templateSweep struct {
	*parts
	settings *config.Config // that this pass goes by
	hash     string         // of their templates
	after    string         // how far this pass has come
	done     bool
}

func (s *templateSweep) step(ctx context.Context, _ int64) (more bool, err error) {
	const atOnce = 256
	cfg := s.config.Load()
	if cfg != s.settings {
		s.settings, s.hash, s.after, s.done = cfg, cfg.Templates.Hash(), "", false
	}
	ready := func() bool { return s.policy.Load().AgreesOnTemplates(s.hash) && s.hub.State().Level >= member.Shared }
	if !ready() {
		s.after, s.done = "", false
		return false, nil
	}
	if s.done || len(cfg.Templates) == 0 {
		return false, nil
	}
	if s.after == "" {
		if err := s.journal.Sync(ctx); err != nil || !ready() { // this node now knows the members of today
			return false, err
		}
	}

	changes, last := s.templateChanges(cfg.Templates, s.after, atOnce)
	if err := journal.CommitAll(ctx, s.journal, changes); err != nil {
		return false, err
	}
	if s.done = last == nil; !s.done {
		s.after = *last
	}
	return !s.done, nil
}

// templateChanges returns the entries that bring a page of the consumers up to date, and its last name if more follow.
func (p *parts) templateChanges(templates config.Templates, after string, limit int) (changes []entry.Entry, last *string) {
	if len(templates) == 0 {
		return nil, nil
	}
	ids, last := p.directory.List(after, limit)
	for _, id := range ids {
		if wanted := p.outdated(templates, p.directory.Settings(id)); wanted != nil {
			changes = append(changes, entry.Define{Settings: *wanted, If: entry.SameTemplate})
		}
	}
	return changes, last
}

// outdated returns the settings that a consumer should have by its template, if it has others.
func (p *parts) outdated(templates config.Templates, current *consume.Settings) *consume.Settings {
	if current == nil || current.Template == "" {
		return nil
	}
	template, user := templates.For(current.Name)
	if template == nil || template.Name != current.Template {
		return nil
	}
	wanted, err := template.Expand(user)
	if wanted.Webhook.URL != "" && wanted.Webhook.Secret == "" {
		wanted.Webhook.Secret = current.Webhook.Secret
	}
	if err != nil || wanted.Webhook.URL != "" && wanted.Webhook.Secret == "" {
		p.log.Warn("a consumer cannot follow its template, and keeps its settings; define it again with an empty body to see why", "consumer", current.Name)
		return nil
	}
	if wanted.Start = current.Start; wanted.Sink == current.Sink {
		wanted.Hold = current.Hold
	}
	if reflect.DeepEqual(&wanted, current) {
		return nil
	}
	return &wanted
}
