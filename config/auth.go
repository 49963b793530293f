package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/subject"
)

// Auth says which tokens are believed, and what they and a caller without one may do.
type Auth struct {
	Secret           string    `config:"secret"`
	PreviousSecret   string    `config:"previous_secret"`
	PublicKeyFile    string    `config:"public_key_file"`
	JWKSURL          string    `config:"jwks_url"`
	Issuer           string    `config:"issuer"`
	Audience         string    `config:"audience"`
	PermissionsClaim string    `config:"permissions_claim"`
	TokenBytes       Bytes     `config:"token_bytes"`
	Anonymous        Anonymous `config:"anonymous"`
	Grants           []Grant   `config:"grants"`

	AuthorizeURL         string        `config:"authorize_url"`
	AuthorizeSecret      string        `config:"authorize_secret"`
	AuthorizeTimeout     time.Duration `config:"authorize_timeout"`
	AuthorizeConcurrency int           `config:"authorize_concurrency"`
}

// MinSecretBytes is the length of the shortest secret that may sign tokens.
const MinSecretBytes = 32

// HasKey reports whether any key is configured. If none is, the data directory has a secret.
func (a Auth) HasKey() bool {
	return a.Secret != "" || a.PublicKeyFile != "" || a.JWKSURL != ""
}

// Anonymous is the grant of callers without a token.
type Anonymous struct {
	Subscribe []subject.Pattern `config:"subscribe"`
	Publish   []subject.Pattern `config:"publish"`
	Metrics   bool              `config:"metrics"`
}

// UserPlaceholder stands for the token's user in a [Grant].
const UserPlaceholder = "{sub}"

// A Grant is added to each token that meets all its conditions: Scope, Role and User, where they are set.
type Grant struct {
	Scope     string            `config:"scope"`
	Role      string            `config:"role"`
	User      string            `config:"user"`
	Subscribe []subject.Pattern `config:"subscribe"`
	Publish   []subject.Pattern `config:"publish"`
	Consume   []string          `config:"consume"`
	Metrics   bool              `config:"metrics"`
	Admin     bool              `config:"admin"`
}

func (f *faults) addAuth(a Auth) {
	for _, s := range [][2]string{{"auth.secret", a.Secret}, {"auth.previous_secret", a.PreviousSecret}} {
		n := len(s[1])
		if n > 0 && n < MinSecretBytes {
			f.add(s[0], fmt.Errorf("it is %d bytes long; use %d or more, as from `openssl rand -hex 32`", n, MinSecretBytes))
		}
	}
	if a.JWKSURL != "" {
		f.add("auth.jwks_url", checkJWKS(a))
	}
	if a.AuthorizeURL != "" {
		f.add("auth.authorize_url", checkURL(a.AuthorizeURL, "https://app.example.com/tidegate/authorize", "https", "http"))
	}
	if a.AuthorizeSecret != "" {
		f.add("auth.authorize_secret", checkAuthorizeSecret(a))
	}
	if a.PermissionsClaim == "" {
		f.add("auth.permissions_claim", errors.New("it is empty; name a claim, such as permissions"))
	}
	f.addPatterns("auth.anonymous.subscribe", a.Anonymous.Subscribe)
	f.addPatterns("auth.anonymous.publish", a.Anonymous.Publish)
	for i, g := range a.Grants {
		key := fmt.Sprintf("auth.grants[%d]", i)
		f.addPatterns(key+".subscribe", g.Subscribe)
		f.addPatterns(key+".publish", g.Publish)
		f.add(key, checkGrant(g))
	}
}

func (f *faults) addPatterns(key string, patterns []subject.Pattern) {
	for i, p := range patterns {
		f.add(fmt.Sprintf("%s[%d]", key, i), checkPattern(p))
	}
}

func checkJWKS(a Auth) error {
	if err := checkURL(a.JWKSURL, "https://id.example.com/.well-known/jwks.json", "https", "http"); err != nil {
		return err
	}
	u, _ := url.Parse(a.JWKSURL)
	host, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "http" && !host.IsLoopback() && u.Hostname() != "localhost" {
		return errors.New("anyone on the way could swap the keys; use https")
	}
	if a.Issuer == "" || a.Audience == "" {
		return errors.New("a provider signs tokens for other applications too; set auth.issuer and auth.audience")
	}
	return nil
}

func checkGrant(g Grant) error {
	names := slices.Clone(g.Consume)
	for _, p := range slices.Concat(g.Subscribe, g.Publish) {
		names = append(names, string(p))
	}
	for _, name := range names {
		if strings.ContainsAny(strings.ReplaceAll(name, UserPlaceholder, ""), "{}") {
			return fmt.Errorf("%.80q has an unknown placeholder; the only one is %s", name, UserPlaceholder)
		}
	}
	forEveryone := g.Scope+g.Role+g.User == ""
	switch {
	case len(names) == 0 && !g.Metrics && !g.Admin:
		return errors.New("it allows nothing; give it subscribe, publish, consume, metrics or admin")
	case g.Admin && forEveryone:
		return errors.New("it would make every user an admin; give it a scope, a role or a user")
	case g.Metrics && forEveryone:
		return errors.New("it would show the metrics to every user; give it a scope, a role or a user")
	}
	return nil
}
