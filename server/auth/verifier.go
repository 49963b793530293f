// Package auth turns JSON Web Tokens into callers, and signs tokens for the commands.
package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

const (
	maxTokenBytes = 32 << 10
	cachedTokens  = 4096
)

// The parser checks only the form and the signature. Its own checks of claims have one
// leeway for every date, and overflow on a large one.
var parser = jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding(), jwt.WithJSONNumber())

// A Verifier decides who a token speaks for. It is safe for concurrent use.
type Verifier struct {
	keys      keyring
	issuer    string
	audience  string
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
	return &Verifier{
		keys:     keys,
		issuer:   cfg.Issuer,
		audience: cfg.Audience,
		anonymous: &grant.Caller{Grant: grant.Grant{
			Subscribe: subject.NewSet(cfg.Anonymous.Subscribe...),
			Publish:   subject.NewSet(cfg.Anonymous.Publish...),
		}},
		verified: verified,
	}, nil
}

// Verify returns the caller that token speaks for; only an empty token is anonymous.
// An error is a [protocol.Error] that does not contain the token. Its code is
// TokenExpired if nothing else is wrong with the token, and otherwise Unauthorized.
func (v *Verifier) Verify(token string) (*grant.Caller, error) {
	if token == "" {
		return v.anonymous, nil
	}
	if len(token) > maxTokenBytes {
		return nil, refuse("the token is %d bytes long and the limit is %d; grant fewer, wider patterns", len(token), maxTokenBytes)
	}
	now, digest := time.Now(), sha256.Sum256([]byte(token))
	caller, known := v.verified.Get(digest)
	if !known {
		c, err := v.signedClaims(token)
		if err != nil {
			return nil, err
		}
		if caller, err = c.caller(v.issuer, v.audience, now); err != nil {
			return nil, err
		}
		v.verified.Add(digest, caller)
	}
	if err := caller.Expired(now); err != nil {
		return nil, err
	}
	return caller, nil
}

// signedClaims returns the claims of a token that one of the keys has signed.
func (v *Verifier) signedClaims(token string) (claims, error) {
	c := jwt.MapClaims{}
	parsed, err := parser.ParseWithClaims(token, c, v.keys.find)
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return nil, refuse("the token is not a JWT; send its three base64url parts, joined by dots, with nothing around them")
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

func refuse(format string, args ...any) error {
	return protocol.Errorf(protocol.Unauthorized, format, args...)
}

func stamp(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}
