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
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
)

// The parser checks only the form and the signature. Its own checks of claims have one
// leeway for every date, and overflow on a large one.
var parser = jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding(), jwt.WithJSONNumber())

// A Verifier decides who a token speaks for. It is safe for concurrent use.
type Verifier struct {
	dataDir         string
	trust           atomic.Pointer[Trust]
	withdrawn       chan struct{} // holds one signal
	providerChanged chan struct{} // likewise
}

// New returns a Verifier that believes the keys of cfg. If cfg has none, it believes
// the secret in dataDir, and creates that if need be.
func New(cfg config.Auth, dataDir string) (*Verifier, error) {
	trust, err := newTrust(cfg, dataDir)
	if err != nil {
		return nil, err
	}
	v := &Verifier{dataDir: dataDir, withdrawn: make(chan struct{}, 1), providerChanged: make(chan struct{}, 1)}
	if cfg.JWKSURL != "" {
		trust.provider = v.newProvider(cfg.JWKSURL)
	}
	v.trust.Store(trust)
	return v, nil
}

func (v *Verifier) newProvider(address string) *provider {
	p := newProvider(address, v.dataDir)
	p.withdrawn = v.withdrawn
	return p
}

func withDefaults(cfg config.Auth) config.Auth {
	defaults := config.Default().Auth
	cfg.PermissionsClaim, cfg.TokenBytes = cmp.Or(cfg.PermissionsClaim, defaults.PermissionsClaim), cmp.Or(cfg.TokenBytes, defaults.TokenBytes)
	return cfg
}

// Run keeps the keys of the identity provider fresh, whenever there is one, until ctx ends.
func (v *Verifier) Run(ctx context.Context, log *slog.Logger) {
	for ctx.Err() == nil {
		p := v.trust.Load().provider
		inUse, stop := context.WithCancel(ctx)
		var fetching sync.WaitGroup
		if p != nil {
			fetching.Go(func() { p.run(inUse, log) })
		}
		for ctx.Err() == nil && v.trust.Load().provider == p {
			select {
			case <-v.providerChanged:
			case <-ctx.Done():
			}
		}
		stop()
		fetching.Wait()
	}
}

// KeyWithdrawn is ready when a key or an anonymous grant has been withdrawn since it last was. It is for one receiver.
func (v *Verifier) KeyWithdrawn() <-chan struct{} {
	return v.withdrawn
}

// Fingerprints is [Trust.Fingerprints] for the keys in use.
func (v *Verifier) Fingerprints() []string {
	return v.trust.Load().Fingerprints()
}

// Verify returns the caller that token speaks for; only an empty token is anonymous.
// An error is a [fault.Error] that does not contain the token. Its code is
// TokenExpired if nothing else is wrong with the token, Overloaded if its key cannot be
// fetched, and otherwise Unauthorized. It is also a [grant.TokenError] if the token is well signed,
// by this server's issuer and for its audience. A key that it does not know can make it wait.
func (v *Verifier) Verify(token string) (*grant.Caller, error) {
	t := v.trust.Load()
	if token == "" {
		return t.anonymous, nil
	}
	if len(token) > int(t.config.TokenBytes) {
		return nil, refuse("the token is %d bytes long and the limit is %d (auth.token_bytes); grant fewer, wider patterns", len(token), t.config.TokenBytes)
	}
	now, digest := clock.Now(), sha256.Sum256([]byte(token))
	caller, known := t.verified.Get(digest)
	if !known || caller.KeyWithdrawn() {
		var err error
		if caller, err = t.verify(token, now); err != nil {
			return nil, err
		}
		t.verified.Add(digest, caller)
	}
	if err := caller.Expired(now); err != nil {
		return nil, caller.Blame(err)
	}
	return caller, nil
}

// verify checks everything about a token but whether it has expired.
func (t *Trust) verify(token string, now time.Time) (*grant.Caller, error) {
	c := claims{}
	var signer *trustedKey
	parsed, err := parser.ParseWithClaims(token, jwt.MapClaims(c), func(unverified *jwt.Token) (_ any, err error) {
		if signer, err = t.findKey(unverified); err != nil {
			return nil, err
		}
		return signer.material, nil
	})
	if err != nil {
		return nil, t.explain(parsed, err)
	}
	if _, ok := parsed.Header["crit"]; ok {
		return nil, refuse(`the token's header has "crit", and this server supports no extensions; leave it out`)
	}
	if err := checkBearer(parsed.Header, c); err != nil {
		return nil, err
	}
	caller, err := c.caller(t.config, now)
	if err != nil {
		return nil, err
	}
	if caller.TokenID == "" { // a signature may have several forms, so it is left out
		caller.TokenID = fmt.Sprintf("sha256:%.16x", sha256.Sum256([]byte(signedPart(token))))
	}
	caller.Withdrawn = &signer.withdrawn
	return caller, nil
}

func signedPart(token string) string {
	return token[:strings.LastIndexByte(token, '.')]
}

// explain turns an error of the parser into one for the client.
func (t *Trust) explain(parsed *jwt.Token, err error) error {
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return refuse("the token is not a JWT; send its three base64url parts, joined by dots, with no quotes or anything else around them")
	case errors.Is(err, errNoProvider):
		return errNoProvider
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return errSignature
	case errors.Is(err, jwt.ErrTokenUnverifiable) && t.provider != nil:
		alg, _ := parsed.Header["alg"].(string)
		kid, _ := parsed.Header["kid"].(string)
		return refuse("neither auth.jwks_url nor this server has a key %.80q for the algorithm %.20q; get a token from this server's provider", kid, alg)
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		alg, _ := parsed.Header["alg"].(string)
		return refuse("this server has no key for the token's algorithm %.20q; sign it with one of %s",
			alg, strings.Join(slices.Sorted(maps.Keys(t.keys)), ", "))
	default:
		return errSignature
	}
}

var errSignature = refuse("the token's signature does not match; sign it with this server's key, leaving out any quotes or line end around a secret, and send it unchanged")

// findKey returns the only key that can have signed a token, for the parser to check.
// It asks the provider only about a token that no configured key has signed.
func (t *Trust) findKey(token *jwt.Token) (*trustedKey, error) {
	alg := token.Method.Alg()
	signed := func(key any) bool { return token.Method.Verify(signedPart(token.Raw), token.Signature, key) == nil }
	keys, mayAsk := t.keys[alg], t.provider != nil && alg != "none" && !slices.Contains(secretAlgorithms, alg)
	for i, key := range keys {
		if i == len(keys)-1 && !mayAsk || signed(key.material) {
			return key, nil
		}
	}
	if !mayAsk {
		return nil, jwt.ErrInvalidKeyType
	}
	kid, _ := token.Header["kid"].(string)
	return t.provider.find(alg, kid, signed)
}

func refuse(format string, args ...any) error {
	return fault.Errorf(fault.Unauthorized, format, args...)
}

func stamp(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}
