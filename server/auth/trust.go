package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

const cachedTokens = 4096

// A Trust is what a [Verifier] believes under one version of the settings. It does not change once it is in use.
type Trust struct {
	keys      keyring
	provider  *provider // nil without auth.jwks_url
	config    config.Auth
	anonymous *grant.Caller
	covered   []*grant.Caller                              // earlier anonymous callers, who may do no more than this one
	verified  *lru.Cache[[sha256.Size]byte, *grant.Caller] // by the token's digest
}

// newTrust leaves out the provider.
func newTrust(cfg config.Auth, dataDir string) (*Trust, error) {
	keys, err := loadKeys(cfg, dataDir)
	if err != nil {
		return nil, err
	}
	verified, err := lru.New[[sha256.Size]byte, *grant.Caller](cachedTokens)
	if err != nil {
		return nil, fmt.Errorf("create the token cache: %w", err)
	}
	anyone := grant.Grant{
		Subscribe: subject.NewSet(cfg.Anonymous.Subscribe...),
		Publish:   subject.NewSet(cfg.Anonymous.Publish...),
		Metrics:   cfg.Anonymous.Metrics,
	}
	return &Trust{keys: keys, config: withDefaults(cfg), anonymous: &grant.Caller{Grant: anyone, Withdrawn: new(atomic.Bool)}, verified: verified}, nil
}

// Prepare reads the keys of other settings, for [Verifier.Use]. A new auth.jwks_url must
// answer with a key, or a mistake in it would end the connections of all users.
func (v *Verifier) Prepare(ctx context.Context, cfg config.Auth, log *slog.Logger) (*Trust, error) {
	next, err := newTrust(cfg, v.dataDir)
	if err != nil {
		return nil, err
	}
	switch before := v.trust.Load(); cfg.JWKSURL {
	case "":
	case before.config.JWKSURL:
		next.provider = before.provider
	default:
		next.provider = v.newProvider(cfg.JWKSURL)
		if err := next.provider.fetchFirst(ctx, log); err != nil {
			return nil, fmt.Errorf("auth.jwks_url: %w; correct it, or reload when the provider is back", err)
		}
	}
	return next, nil
}

// Use has v believe what was last prepared. It withdraws the keys that are no longer among
// that, and the grant of the anonymous callers who could do something that is no longer allowed.
// One goroutine at a time may prepare and use.
func (v *Verifier) Use(next *Trust) {
	before := v.trust.Load()
	withdrew := next.keys.succeed(before.keys)
	withdrew = next.succeedAnonymous(before) || withdrew
	if before.provider != nil && before.provider != next.provider {
		withdrew = before.provider.handOver(next.provider) || withdrew
	}
	v.trust.Store(next)
	if before.provider != next.provider {
		signal(v.providerChanged)
	}
	if withdrew {
		signal(v.withdrawn)
	}
}

// succeedAnonymous withdraws each earlier anonymous grant that the new one does not cover, and reports whether there were any.
func (t *Trust) succeedAnonymous(before *Trust) (withdrew bool) {
	for _, earlier := range append(slices.Clone(before.covered), before.anonymous) {
		switch {
		case !covers(t.anonymous.Grant, earlier.Grant):
			earlier.Withdrawn.Store(true)
			withdrew = true
		case covers(earlier.Grant, t.anonymous.Grant):
			t.anonymous.Withdrawn = earlier.Withdrawn
		default:
			t.covered = append(t.covered, earlier)
		}
	}
	return withdrew
}

// covers reports whether a connection can do with one grant all that it can with the other.
func covers(wide, narrow grant.Grant) bool {
	all := func(wide, narrow subject.Set) bool {
		return !slices.ContainsFunc(narrow, func(p subject.Pattern) bool { return !wide.Covers(p) })
	}
	return all(wide.Subscribe, narrow.Subscribe) && all(wide.Publish, narrow.Publish)
}
