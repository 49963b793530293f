package auth

import (
	"maps"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
)

func TestTokenWithADateInAWrongUnitIsRefused(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret})
	for _, name := range []string{"exp", "nbf", "iat"} {
		for _, date := range []time.Time{time.Now().AddDate(-30, 0, 0), time.Now().Add(-time.Minute), time.Now().Add(time.Hour)} {
			for unit, count := range map[string]int64{"milliseconds": date.UnixMilli(), "microseconds": date.UnixMicro(), "nanoseconds": date.UnixNano()} {
				wantRefused(t, v, issueHS256(t, object{name: count}), fault.Unauthorized, "like "+unit)
			}
		}
	}
	wantAccepted(t, v, issueHS256(t, object{"exp": 9999999999}))
}

func TestOnlyABearerTokenIsAccepted(t *testing.T) {
	v := newVerifier(t, config.Auth{Secret: testSecret})
	sign := func(typ any, more object) string {
		c := jwt.MapClaims{"sub": "alice", "exp": fromNow(time.Hour)}
		maps.Copy(c, more)
		token := jwt.NewWithClaims(jwt.SigningMethodHS256, c)
		token.Header["typ"] = typ
		signed, err := token.SignedString([]byte(testSecret))
		if err != nil {
			t.Fatal(err)
		}
		return signed
	}
	for _, typ := range []any{nil, "JWT", "jwt", "JOSE", "at+jwt", "application/AT+JWT", "application/jwt"} {
		wantAccepted(t, v, sign(typ, nil))
	}
	for _, typ := range []any{"logout+jwt", "Application/Logout+JWT", "secevent+jwt", "dpop+jwt", "rt+jwt", "oauth-authz-req+jwt", "dc+sd-jwt", "refresh", 7} {
		wantRefused(t, v, sign(typ, nil), fault.Unauthorized, `"typ"`)
	}
	for _, c := range []object{{"typ": "Bearer"}, {"typ": "ID"}, {"token_use": "id"}, {"type": "driver"}, {"cnf": nil}, {"events": object{"gala": true}}} {
		wantAccepted(t, v, sign("JWT", c))
	}
	for _, c := range []struct {
		name  string
		value any
	}{
		{"cnf", object{"jkt": "abc"}}, {"cnf", object{"x5t#S256": "abc"}},
		{"events", object{"http://schemas.openid.net/event/backchannel-logout": object{}}},
		{"typ", "Refresh"}, {"typ", "Offline"}, {"typ", "Logout"}, {"typ", "DPoP"},
		{"type", "refresh"}, {"token_type", "refresh_token"}, {"token_use", "refreshToken"},
	} {
		wantRefused(t, v, sign("JWT", object{c.name: c.value}), fault.Unauthorized, `"`+c.name+`"`)
	}
}
