package auth

import (
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

const testSecret = "a secret of thirty-two bytes, ok"

type object = map[string]any

func newVerifier(t testing.TB, cfg config.Auth) *Verifier {
	t.Helper()
	v, err := New(cfg, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// issue signs a good token for alice with the given changes; nil removes a claim.
func issue(t testing.TB, method jwt.SigningMethod, key any, changes object) string {
	t.Helper()
	c := jwt.MapClaims{"sub": "alice", "exp": fromNow(time.Hour)}
	maps.Copy(c, changes)
	maps.DeleteFunc(c, func(_ string, value any) bool { return value == nil })
	token, err := jwt.NewWithClaims(method, c).SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func issueHS256(t testing.TB, changes object) string {
	t.Helper()
	return issue(t, jwt.SigningMethodHS256, []byte(testSecret), changes)
}

func fromNow(d time.Duration) int64 {
	return time.Now().Add(d).Unix()
}

func wantAccepted(t *testing.T, v *Verifier, token string) *grant.Caller {
	t.Helper()
	caller, err := v.Verify(token)
	if err != nil {
		t.Fatalf("refused: %v", err)
	}
	return caller
}

// wantRefused asks twice, since the second answer may come from the cache.
func wantRefused(t *testing.T, v *Verifier, token string, code fault.Code, words string) {
	t.Helper()
	for range 2 {
		caller, err := v.Verify(token)
		if caller != nil || err == nil || fault.Public(err).Code != code || !strings.Contains(err.Error(), words) {
			t.Fatalf("got %+v, %v; want %s with %q", caller, err, code, words)
		}
		for part := range strings.SplitSeq(token, ".") {
			if len(part) > 8 && strings.Contains(err.Error(), part) {
				t.Fatalf("the error holds part of the token: %v", err)
			}
		}
	}
}

func TestPermissionsBecomeTheGrant(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret, Anonymous: config.Anonymous{Subscribe: []subject.Pattern{"/public/**"}}})
	for permissions, want := range map[string]grant.Grant{
		`null`:                            {},
		`{"subscribe":null,"admin":null}`: {},
		`{"consume":["billing"]}`:         {Consume: []string{"billing"}},
		`{"admin":true}`:                  {Admin: true},
		`{"subscribe":["b/*","/a","/a"],"publish":["/c"],"admin":false}`: {Subscribe: subject.Set{"/a", "/b/*"}, Publish: subject.Set{"/c"}},
	} {
		got := wantAccepted(t, v, issueHS256(t, object{"permissions": json.RawMessage(permissions)}))
		if got.User != "alice" || !reflect.DeepEqual(got.Grant, want) {
			t.Errorf("%s gave %+v", permissions, got)
		}
	}
}

func TestOnlyAnEmptyTokenIsAnonymous(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret, Anonymous: config.Anonymous{
		Subscribe: []subject.Pattern{"/public/**"},
		Publish:   []subject.Pattern{"/feedback"},
	}})
	want := &grant.Caller{Grant: grant.Grant{Subscribe: subject.Set{"/public/**"}, Publish: subject.Set{"/feedback"}}}
	got := wantAccepted(t, v, "")
	want.Withdrawn = new(atomic.Bool)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("anonymous caller = %+v", got)
	}
	good := issueHS256(t, nil)
	for _, token := range []string{" ", "undefined", "..", "a.b.c", "Bearer " + good, `"` + good + `"`, good + ".x"} {
		wantRefused(t, v, token, fault.Unauthorized, "not a JWT")
	}
}

func TestBadClaimIsRefusedByName(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret})
	for changes, words := range map[string]string{
		`{"sub":null}`:                                 `"sub"`,
		`{"sub":""}`:                                   `"sub"`,
		`{"sub":4.5}`:                                  `"sub"`,
		`{"exp":null}`:                                 `"exp" is missing`,
		`{"exp":"9999999999"}`:                         `"exp" is missing or not a number`,
		`{"nbf":"soon"}`:                               `"nbf"`,
		`{"nbf":1e300}`:                                "not valid yet",
		`{"permissions":"read:ticks"}`:                 `"permissions" is not an object`,
		`{"permissions":{"subscribe":"/a"}}`:           "permissions.subscribe is not a list",
		`{"permissions":{"publish":["/a",7]}}`:         "permissions.publish[1] is not a string",
		`{"permissions":{"publish":["/a","/b/**/c"]}}`: `permissions.publish[1]: pattern "/b/**/c"`,
		`{"permissions":{"consume":true}}`:             "permissions.consume",
		`{"permissions":{"admin":"false"}}`:            "permissions.admin",
		`{"permissions":{"subscibe":["/a"]}}`:          `did you mean "subscribe"`,
	} {
		t.Run(changes, func(t *testing.T) {
			var c object
			if err := json.Unmarshal([]byte(changes), &c); err != nil {
				t.Fatal(err)
			}
			wantRefused(t, v, issueHS256(t, c), fault.Unauthorized, words)
		})
	}
}

func TestSignatureIsJudgedBeforeAnythingElse(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret})
	expiredElsewhere := issue(t, jwt.SigningMethodHS256, []byte("another secret"), object{"exp": 1})
	wantRefused(t, v, expiredElsewhere, fault.Unauthorized, "signature")
	unsigned := issue(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil)
	wantRefused(t, v, unsigned, fault.Unauthorized, `"none"; sign it with one of HS256, HS384, HS512`)

	good, admin := issueHS256(t, nil), issueHS256(t, object{"permissions": object{"admin": true}})
	wantAccepted(t, v, good)
	altered := admin[:strings.LastIndex(admin, ".")] + good[strings.LastIndex(good, "."):]
	wantRefused(t, v, altered, fault.Unauthorized, "signature")
}

func TestHeaderThatCannotBeHonouredIsRefused(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret})
	for words, header := range map[string]object{
		`"crit"`:            {"alg": "HS256", "crit": []string{"b64"}},
		`algorithm "HS999"`: {"alg": "HS999"},
		`algorithm ""`:      {},
	} {
		token := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": "alice", "exp": fromNow(time.Hour)})
		token.Header = header
		signed, err := token.SignedString([]byte(testSecret))
		if err != nil {
			t.Fatal(err)
		}
		wantRefused(t, v, signed, fault.Unauthorized, words)
	}
}

func TestIssuerAndAudienceAreCheckedWhenConfigured(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret, Issuer: "idp", Audience: "push"})
	wantAccepted(t, v, issueHS256(t, object{"iss": "idp", "aud": "push"}))
	wantAccepted(t, v, issueHS256(t, object{"iss": "idp", "aud": []string{"api", "push"}}))
	wantRefused(t, v, issueHS256(t, object{"aud": "push"}), fault.Unauthorized, `needs "idp"`)
	wantRefused(t, v, issueHS256(t, object{"iss": "idp/", "aud": "push", "exp": 1}), fault.Unauthorized, `is "idp/"`)
	for _, aud := range []any{nil, "api", []string{"api"}, 7} {
		wantRefused(t, v, issueHS256(t, object{"iss": "idp", "aud": aud}), fault.Unauthorized, `include "push"`)
	}
	wantAccepted(t, newVerifier(t, config.Auth{Secret: testSecret}), issueHS256(t, object{"iss": "any", "aud": "any"}))
}

func TestCachedTokenExpiresOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVerifier(t, config.Auth{Secret: testSecret})
		token := issueHS256(t, object{"exp": fromNow(5 * time.Second)})
		first := wantAccepted(t, v, token)
		time.Sleep(5*time.Second - time.Millisecond)
		if wantAccepted(t, v, token) != first {
			t.Error("the token was verified twice")
		}
		time.Sleep(time.Millisecond)
		wantRefused(t, v, token, fault.TokenExpired, "get a new token")
	})
}

func TestIssuerClockMayRunThirtySecondsAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVerifier(t, config.Auth{Secret: testSecret})
		for _, name := range []string{"nbf", "iat"} {
			token := issueHS256(t, object{name: fromNow(31 * time.Second)})
			wantRefused(t, v, token, fault.Unauthorized, name)
			time.Sleep(time.Second)
			wantAccepted(t, v, token)
		}
	})
}

func TestExtremeExpiryDoesNotOverflow(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret})
	for _, exp := range []json.Number{"253402300799", "9223372036854775807", "1e300", "1e999"} {
		if got := wantAccepted(t, v, issueHS256(t, object{"exp": exp})).Expires; got.UTC().Year() != 2200 {
			t.Errorf("exp %s expires at %v", exp, got)
		}
	}
	for _, exp := range []json.Number{"0", "-1", "-1e999"} {
		wantRefused(t, v, issueHS256(t, object{"exp": exp}), fault.TokenExpired, "1970")
	}
}

func TestTokenSizeIsCapped(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret})
	wantAccepted(t, v, issueHS256(t, object{"padding": strings.Repeat("x", 23<<10)}))
	wantRefused(t, v, issueHS256(t, object{"padding": strings.Repeat("x", 24<<10)}), fault.Unauthorized, "the limit is 32768")
}

func TestCacheIsBounded(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret})
	for i := range cachedTokens + 10 {
		user := strconv.Itoa(i)
		if got := wantAccepted(t, v, issueHS256(t, object{"sub": user})); got.User != user {
			t.Fatalf("the token of %s speaks for %s", user, got.User)
		}
	}
	if n := v.trust.Load().verified.Len(); n != cachedTokens {
		t.Errorf("%d tokens are cached", n)
	}
}

func BenchmarkVerifyKnownToken(b *testing.B) {
	v, token := newVerifier(b, config.Auth{Secret: testSecret}), issueHS256(b, nil)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := v.Verify(token); err != nil {
			b.Fatal(err)
		}
	}
}
