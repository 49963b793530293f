package server

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// An issuer is an identity provider.
type issuer struct {
	t    *testing.T
	url  string
	keys atomic.Pointer[[]obj] // nil while it is down

	fetches, connections atomic.Int64
}

func startIssuer(t *testing.T, keys ...obj) *issuer {
	p := &issuer{t: t}
	p.keys.Store(&keys)
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if p.fetches.Add(1); p.keys.Load() == nil {
			w.WriteHeader(http.StatusBadGateway)
		}
		_ = json.NewEncoder(w).Encode(obj{"keys": p.keys.Load()})
	}))
	web.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		p.connections.Add(1)
		return ctx
	}
	web.Start()
	t.Cleanup(web.Close)
	p.url = web.URL
	return p
}

func (p *issuer) trust(c *config.Config) {
	c.Auth.JWKSURL, c.Auth.Issuer, c.Auth.Audience = p.url, "https://id.example.com/", "push"
}

func newECKey(t *testing.T, kid string) (*ecdsa.PrivateKey, obj) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	point, _ := key.PublicKey.Bytes()
	text := base64.RawURLEncoding.EncodeToString
	return key, obj{"kty": "EC", "crv": "P-256", "kid": kid, "x": text(point[1:33]), "y": text(point[33:])}
}

func (p *issuer) sign(key crypto.Signer, kid string, claims obj) string {
	all := jwt.MapClaims{"iss": "https://id.example.com/", "aud": "push", "sub": "alice", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	token := jwt.NewWithClaims(jwt.SigningMethodES256, all)
	if _, isRSA := key.(*rsa.PrivateKey); isRSA {
		token = jwt.NewWithClaims(jwt.SigningMethodRS256, all)
	}
	token.Header["kid"] = kid
	signed, err := token.SignedString(key)
	if err != nil {
		p.t.Fatal(err)
	}
	return signed
}

func (n *node) reads(token, pattern string) int {
	n.t.Helper()
	return n.As(token).Do(http.MethodGet, "/v1/snapshot"+pattern, nil).Status
}

func TestStockTokensOfIdentityProvidersWork(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	forEncryption, encryptionJWK := newECKey(t, "enc")
	encryptionJWK["use"] = "enc"
	p := startIssuer(t, obj{"kty": "unheard of"}, encryptionJWK, obj{"kty": "oct", "kid": "secret", "k": "AAAA"},
		obj{"kty": "RSA", "kid": "1", "use": "sig", "n": base64.RawURLEncoding.EncodeToString(key.N.Bytes()), "e": "AQAB", "x5t": "odd", "x5c": []string{"odd"}})
	ticks := []subject.Pattern{"/ticks"}
	n := startNode(t, p.trust, func(c *config.Config) {
		c.Auth.PermissionsClaim = "https://example.com/app.push"
		c.Auth.Grants = []config.Grant{
			{Scope: "read:ticks", Subscribe: ticks}, {Role: "Ticks Reader", Subscribe: ticks}, {User: "bob", Scope: "both", Subscribe: ticks},
		}
	})

	for name, c := range map[string]struct {
		claims obj
		status int
	}{
		"scope as a string":     {obj{"scope": "openid read:ticks", "aud": []string{"other", "push"}}, 200},
		"scope as a list":       {obj{"scope": []string{"read:ticks"}}, 200},
		"scp":                   {obj{"scp": "read:ticks"}, 200},
		"a list of permissions": {obj{"https://example.com/app.push": []string{"read:ticks"}}, 200},
		"a URL as a name":       {obj{"https://example.com/app.push": obj{"subscribe": ticks}}, 200},
		"a nested claim":        {obj{"https://example.com/app": obj{"push": obj{"subscribe": ticks}}}, 200},
		"Entra":                 {obj{"roles": []string{"Ticks Reader"}}, 200},
		"Keycloak's realm":      {obj{"realm_access": obj{"roles": []string{"Ticks Reader"}}}, 200},
		"Keycloak's client":     {obj{"resource_access": obj{"push": obj{"roles": []string{"Ticks Reader"}}}}, 200},
		"Cognito":               {obj{"aud": nil, "client_id": "push", "cognito:groups": []string{"Ticks Reader"}}, 200},
		"all conditions":        {obj{"sub": "bob", "scope": "both"}, 200},
		"one of two conditions": {obj{"scope": "both"}, 403},
		"another client's role": {obj{"resource_access": obj{"other": obj{"roles": []string{"Ticks Reader"}}}}, 403},
		"a longer scope":        {obj{"scope": "read:ticks:all"}, 403},
		"the default claim":     {obj{"permissions": obj{"admin": true}}, 403},
		"another audience":      {obj{"scope": "read:ticks", "aud": "other", "client_id": "push"}, 401},
		"another issuer":        {obj{"scope": "read:ticks", "iss": "https://other.example.com/"}, 401},
	} {
		if got := n.reads(p.sign(key, "1", c.claims), "/ticks"); got != c.status {
			t.Errorf("%s: status %d, want %d", name, got, c.status)
		}
	}
	if got := n.reads(p.sign(forEncryption, "enc", obj{"scope": "read:ticks"}), "/ticks"); got != 401 {
		t.Errorf("a key for encryption: status %d", got)
	}
}

func TestUserInAGrantIsOneLiteralSegment(t *testing.T) {
	n := startNode(t, func(c *config.Config) {
		c.Auth.Grants = []config.Grant{{Subscribe: []subject.Pattern{"/users/{sub}/**", "/{sub}/*"}}}
	})
	if got := n.reads(token(t, "auth0|5f7", grant.Grant{}, time.Hour), "/users/auth0|5f7/**"); got != 200 {
		t.Errorf("its own subjects: status %d", got)
	}
	for _, user := range []string{"*", "**", "bob/a", "..", "$presence"} {
		for _, pattern := range []string{"/users/bob/a/b", "/$presence/bob"} {
			if got := n.reads(token(t, user, grant.Grant{}, time.Hour), pattern); got != 403 {
				t.Errorf("the user %q reads %s with status %d", user, pattern, got)
			}
		}
	}
}

func TestKeysRotateAndOutliveTheProvidersOutage(t *testing.T) {
	t.Parallel()
	oldKey, oldJWK := newECKey(t, "old")
	newKey, newJWK := newECKey(t, "new")
	p := startIssuer(t, oldJWK)
	n := startNode(t, p.trust)
	all := obj{"permissions": obj{"admin": true}}
	before, after, junk := p.sign(oldKey, "old", all), p.sign(newKey, "new", all), p.sign(newKey, "junk", all)
	want := func(when, token string, status int) {
		t.Helper()
		if got := n.reads(token, "/a"); got != status {
			t.Fatalf("%s: status %d, want %d", when, got, status)
		}
	}

	want("at first", before, 200)
	began, fetches := time.Now(), p.fetches.Load()
	answers := make(chan int)
	for range 20 {
		go func() {
			answer, _ := n.As(junk).Try(http.MethodGet, "/v1/snapshot/a", nil)
			answers <- answer.Status
		}()
	}
	for range 20 {
		if status := <-answers; status != 401 {
			t.Errorf("a junk token got %d", status)
		}
	}
	if more := p.fetches.Load() - fetches; more > 1+int64(time.Since(began).Seconds()) {
		t.Errorf("junk tokens caused %d fetches in %s", more, time.Since(began))
	}

	p.keys.Store(&[]obj{newJWK})
	want("right after junk and a rotation", after, 200)
	want("with a withdrawn key", before, 401)

	p.keys.Store(nil)
	n.restart()
	want("in an outage", after, 200)
	s := n.As("").Dial()
	s.Send(obj{"op": "connect", "token": junk})
	if code, frames := s.Closed(); code != 1013 {
		t.Errorf("an unknown key in an outage closed with %d after %v", code, testkit.Outline(frames...))
	}
}

func TestPreviousSecretIsBelievedToo(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Auth.Secret, c.Auth.PreviousSecret = testSecret+", renewed", testSecret })
	n.Publish("/a", 1)
	n.config.Auth.PreviousSecret = ""
	n.restart()
	if got := n.reads(n.Token, "/a"); got != 401 {
		t.Errorf("without it: status %d", got)
	}
}

func TestKeyThatIsSwappedUnderTheSameIDIsFetchedAtABoundedRate(t *testing.T) {
	t.Parallel()
	for _, kid := range []string{"same", ""} {
		old, oldJWK := newECKey(t, kid)
		next, nextJWK := newECKey(t, kid)
		p := startIssuer(t, oldJWK)
		n := startNode(t, p.trust)
		reads := obj{"permissions": obj{"subscribe": []string{"/a"}}}
		n.As(p.sign(old, kid, reads)).Get("/v1/snapshot/a")

		p.keys.Store(&[]obj{nextJWK})
		n.As(p.sign(next, kid, reads)).Get("/v1/snapshot/a")

		before, began := p.fetches.Load(), time.Now()
		var asking sync.WaitGroup
		for range 20 {
			stale := n.As(p.sign(old, kid, reads))
			asking.Go(func() {
				if answer, err := stale.Try(http.MethodGet, "/v1/snapshot/a", nil); err != nil || answer.Status != http.StatusUnauthorized {
					t.Errorf("the old key got %d: %v", answer.Status, err)
				}
			})
		}
		asking.Wait()
		if fetches := p.fetches.Load() - before; fetches > 1+int64(time.Since(began).Seconds()) {
			t.Errorf("%d fetches in %s", fetches, time.Since(began))
		}
		if p.connections.Load() != p.fetches.Load() {
			t.Errorf("%d fetches shared %d connections, so a dead one would be used again", p.fetches.Load(), p.connections.Load())
		}
	}
}

func TestNumericUserAndTheNewNameOfEdDSAAreAccepted(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	var listed []obj
	for _, alg := range []string{"EdDSA", "Ed25519"} {
		listed = append(listed, obj{"kty": "OKP", "crv": "Ed25519", "kid": alg, "alg": alg, "x": base64.RawURLEncoding.EncodeToString(public)})
	}
	n := startNode(t, startIssuer(t, listed...).trust, func(c *config.Config) {
		c.Auth.Grants = []config.Grant{{Role: "7", Subscribe: []subject.Pattern{"/users/{sub}"}}}
	})
	for sub, user := range map[json.Number]string{"42": "42", "42.0": "42", "9007199254740993": "9007199254740993"} {
		for _, names := range [][2]string{{"Ed25519", "Ed25519"}, {"Ed25519", "EdDSA"}, {"EdDSA", "Ed25519"}} {
			token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{
				"iss": "https://id.example.com/", "aud": "push", "sub": sub, "groups": []int{7}, "exp": time.Now().Add(time.Hour).Unix(),
			})
			token.Header["alg"], token.Header["kid"] = names[0], names[1]
			signed, err := token.SignedString(private)
			if err != nil {
				t.Fatal(err)
			}
			n.As(signed).Get("/v1/snapshot/users/" + user)
		}
	}
}
