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
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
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
		v.provider = newProvider(cfg.JWKSURL, dataDir)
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

// KeyWithdrawn is ready when the provider has withdrawn a key since it last was. It is for one receiver.
func (v *Verifier) KeyWithdrawn() <-chan struct{} {
	if v.provider == nil {
		return nil
	}
	return v.provider.withdrawn
}

// Verify returns the caller that token speaks for; only an empty token is anonymous.
// An error is a [fault.Error] that does not contain the token. Its code is
// TokenExpired if nothing else is wrong with the token, Overloaded if its key cannot be
// fetched, and otherwise Unauthorized. A key that it does not know can make it wait.
func (v *Verifier) Verify(token string) (*grant.Caller, error) {
	if token == "" {
		return v.anonymous, nil
	}
	if len(token) > int(v.config.TokenBytes) {
		return nil, refuse("the token is %d bytes long and the limit is %d (auth.token_bytes); grant fewer, wider patterns", len(token), v.config.TokenBytes)
	}
	now, digest := clock.Now(), sha256.Sum256([]byte(token))
	caller, known := v.verified.Get(digest)
	if !known || caller.KeyWithdrawn() {
		var err error
		if caller, err = v.verify(token, now); err != nil {
			return nil, err
		}
		v.verified.Add(digest, caller)
	}
	if err := caller.Expired(now); err != nil {
		return nil, err
	}
	return caller, nil
}

// verify checks everything about a token but whether it has expired.
func (v *Verifier) verify(token string, now time.Time) (*grant.Caller, error) {
	c := claims{}
	var provided *providedKey
	parsed, err := parser.ParseWithClaims(token, jwt.MapClaims(c), func(t *jwt.Token) (keys any, err error) {
		keys, provided, err = v.findKeys(t)
		return keys, err
	})
	if err != nil {
		return nil, v.explain(parsed, err)
	}
	if _, ok := parsed.Header["crit"]; ok {
		return nil, refuse(`the token's header has "crit", and this server supports no extensions; leave it out`)
	}
	if err := checkBearer(parsed.Header, c); err != nil {
		return nil, err
	}
	caller, err := c.caller(v.config, now)
	if err != nil {
		return nil, err
	}
	if caller.TokenID == "" { // a signature may have several forms, so it is left out
		caller.TokenID = fmt.Sprintf("sha256:%.16x", sha256.Sum256([]byte(signedPart(token))))
	}
	if provided != nil {
		caller.Withdrawn = &provided.withdrawn
	}
	return caller, nil
}

func signedPart(token string) string {
	return token[:strings.LastIndexByte(token, '.')]
}

// explain turns an error of the parser into one for the client.
func (v *Verifier) explain(parsed *jwt.Token, err error) error {
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return refuse("the token is not a JWT; send its three base64url parts, joined by dots, with no quotes or anything else around them")
	case errors.Is(err, errNoProvider):
		return errNoProvider
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return errSignature
	case errors.Is(err, jwt.ErrTokenUnverifiable) && v.provider != nil:
		alg, _ := parsed.Header["alg"].(string)
		kid, _ := parsed.Header["kid"].(string)
		return refuse("neither auth.jwks_url nor this server has a key %.80q for the algorithm %.20q; get a token from this server's provider", kid, alg)
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		alg, _ := parsed.Header["alg"].(string)
		return refuse("this server has no key for the token's algorithm %.20q; sign it with one of %s",
			alg, strings.Join(slices.Sorted(maps.Keys(v.keys)), ", "))
	default:
		return errSignature
	}
}

var errSignature = refuse("the token's signature does not match; sign it with this server's key, leaving out any quotes or line end around a secret, and send it unchanged")

// findKeys returns the keys for the parser to try, and the provider's key that has signed the token, if one has.
// It asks the provider only about a token that no configured key has signed.
func (v *Verifier) findKeys(token *jwt.Token) (set jwt.VerificationKeySet, signer *providedKey, err error) {
	alg := token.Method.Alg()
	signed := func(key any) bool { return token.Method.Verify(signedPart(token.Raw), token.Signature, key) == nil }
	keys := v.keys[alg]
	if v.provider != nil && alg != "none" && !slices.Contains(secretAlgorithms, alg) && !slices.ContainsFunc(keys, signed) {
		kid, _ := token.Header["kid"].(string)
		if signer, err = v.provider.find(alg, kid, signed); err != nil {
			return set, nil, err
		}
		keys = []any{signer.public}
	}
	for _, key := range keys {
		set.Keys = append(set.Keys, key)
	}
	if len(set.Keys) == 0 {
		return set, nil, jwt.ErrInvalidKeyType
	}
	return set, signer, nil
}

func refuse(format string, args ...any) error {
	return fault.Errorf(fault.Unauthorized, format, args...)
}

func stamp(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}
