// Package auth turns JSON Web Tokens into callers, and signs tokens for the commands.
package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

const cachedTokens = 4096

// The parser checks only the form and the signature. Its own checks of claims have one
// leeway for every date, and overflow on a large one.
var parser = jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding(), jwt.WithJSONNumber())

// A Verifier decides who a token speaks for. It is safe for concurrent use.
type Verifier struct {
	keys      keyring
	provider  *provider // nil without auth.jwks_url
	config    config.Auth
	purges    atomic.Uint64 // of verified
	anonymous *grant.Caller
	verified  *lru.Cache[[sha256.Size]byte, *grant.Caller] // by the token's digest
}

// New returns a Verifier that believes the keys of cfg. If cfg has none, it believes
// the secret in dataDir, and creates that if need be.
func New(cfg config.Auth, dataDir string) (*Verifier, error) {
	keys, err := loadKeys(cfg, dataDir)
	if err != nil {
		return nil, err
	}
	verified, err := lru.New[[sha256.Size]byte, *grant.Caller](cachedTokens)
	if err != nil {
		return nil, fmt.Errorf("create the token cache: %w", err)
	}
	cfg = withDefaults(cfg)
	v := &Verifier{
		keys:   keys,
		config: cfg,
		anonymous: &grant.Caller{Grant: grant.Grant{
			Subscribe: subject.NewSet(cfg.Anonymous.Subscribe...),
			Publish:   subject.NewSet(cfg.Anonymous.Publish...),
			Metrics:   cfg.Anonymous.Metrics,
		}},
		verified: verified,
	}
	if cfg.JWKSURL != "" {
		v.provider = newProvider(cfg.JWKSURL, dataDir, func() { // a key may have been withdrawn
			v.purges.Add(1)
			verified.Purge()
		})
	}
	return v, nil
}

func withDefaults(cfg config.Auth) config.Auth {
	defaults := config.Default().Auth
	cfg.PermissionsClaim, cfg.TokenBytes = cmp.Or(cfg.PermissionsClaim, defaults.PermissionsClaim), cmp.Or(cfg.TokenBytes, defaults.TokenBytes)
	return cfg
}

// Run keeps the identity provider's keys fresh, if there is one, until ctx ends.
func (v *Verifier) Run(ctx context.Context, log *slog.Logger) {
	if v.provider != nil {
		v.provider.run(ctx, log)
	}
}

// Verify returns the caller that token speaks for; only an empty token is anonymous.
// An error is a [protocol.Error] that does not contain the token. Its code is
// TokenExpired if nothing else is wrong with the token, Overloaded if its key cannot be
// fetched, and otherwise Unauthorized. A key that it does not know can make it wait.
func (v *Verifier) Verify(token string) (*grant.Caller, error) {
	if token == "" {
		return v.anonymous, nil
	}
	if len(token) > int(v.config.TokenBytes) {
		return nil, refuse("the token is %d bytes long and the limit is %d (auth.token_bytes); grant fewer, wider patterns", len(token), v.config.TokenBytes)
	}
	now, digest := time.Now(), sha256.Sum256([]byte(token))
	caller, known := v.verified.Get(digest)
	if !known {
		purges := v.purges.Load()
		c, err := v.signedClaims(token)
		if err != nil {
			return nil, err
		}
		if caller, err = c.caller(v.config, now); err != nil {
			return nil, err
		}
		if v.verified.Add(digest, caller); v.purges.Load() != purges {
			v.verified.Remove(digest)
		}
	}
	if err := caller.Expired(now); err != nil {
		return nil, err
	}
	return caller, nil
}

// signedClaims returns the claims of a token that one of the keys has signed.
func (v *Verifier) signedClaims(token string) (claims, error) {
	c := jwt.MapClaims{}
	parsed, err := parser.ParseWithClaims(token, c, v.findKeys)
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return nil, refuse("the token is not a JWT; send its three base64url parts, joined by dots, with nothing around them")
	case errors.Is(err, errNoProvider):
		return nil, errNoProvider
	case errors.Is(err, jwt.ErrTokenUnverifiable) && v.provider != nil:
		alg, _ := parsed.Header["alg"].(string)
		kid, _ := parsed.Header["kid"].(string)
		return nil, refuse("neither auth.jwks_url nor this server has a key %.80q for the algorithm %.20q; get a token from this server's provider", kid, alg)
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		alg, _ := parsed.Header["alg"].(string)
		return nil, refuse("this server has no key for the token's algorithm %.20q; sign it with one of %s",
			alg, strings.Join(slices.Sorted(maps.Keys(v.keys)), ", "))
	case err != nil:
		return nil, refuse("the token's signature does not match; sign it with this server's key and send it unchanged")
	}
	if _, ok := parsed.Header["crit"]; ok {
		return nil, refuse(`the token's header has "crit", and this server supports no extensions; leave it out`)
	}
	return claims(c), nil
}

// findKeys is a [jwt.Keyfunc]. It asks the provider only about a token that no configured key has signed.
func (v *Verifier) findKeys(token *jwt.Token) (_ any, err error) {
	alg := token.Method.Alg()
	keys := v.keys[alg]
	signed := func(key any) bool {
		return token.Method.Verify(token.Raw[:strings.LastIndexByte(token.Raw, '.')], token.Signature, key) == nil
	}
	if v.provider != nil && alg != "none" && !slices.Contains(secretAlgorithms, alg) && !slices.ContainsFunc(keys, signed) {
		kid, _ := token.Header["kid"].(string)
		if keys, err = v.provider.find(alg, kid); err != nil {
			return nil, err
		}
	}
	var set jwt.VerificationKeySet
	for _, key := range keys {
		set.Keys = append(set.Keys, key)
	}
	if len(set.Keys) == 0 {
		return nil, jwt.ErrInvalidKeyType
	}
	return set, nil
}

func refuse(format string, args ...any) error {
	return protocol.Errorf(protocol.Unauthorized, format, args...)
}

func stamp(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}
