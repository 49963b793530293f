package auth

import (
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

func TestSignedTokenCarriesItsUserGrantAndLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config.Auth{Secret: testSecret, Issuer: "idp", Audience: "push"}
		v := newVerifier(t, cfg)
		g := grant.Grant{Subscribe: subject.Set{"/a/**", "/b"}, Publish: subject.Set{"/c"}, Admin: true}
		time.Sleep(750 * time.Millisecond)
		for ttl, life := range map[time.Duration]time.Duration{
			time.Second:         time.Second,
			90 * 24 * time.Hour: 90*24*time.Hour - 750*time.Millisecond,
		} {
			token, err := Sign(cfg, []byte(testSecret), "zoë", g, ttl)
			if err != nil {
				t.Fatal(err)
			}
			if got := wantAccepted(t, v, token); got.User != "zoë" || !reflect.DeepEqual(got.Grant, g) || time.Until(got.Expires) != life {
				t.Errorf("a ttl of %v gave %+v", ttl, got)
			}
		}
	})
}

func TestSignRefusesWhatNoServerWouldTake(t *testing.T) {
	for user, words := range map[string]string{"": "user", "zo\xeb": "UTF-8", strings.Repeat("x", 32<<10): "the limit"} {
		_, err := Sign(config.Auth{}, []byte(testSecret), user, grant.Grant{}, time.Hour)
		wantError(t, err, words)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("error = %v, want one with %q", err, words)
	}
}
