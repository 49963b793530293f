package auth

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestAuthorizeSecretIsSharedIfTheSecretOfTokensIsAndOtherwiseLasts(t *testing.T) {
	const url = "http://app.example.com/"
	secretOf := func(cfg config.Auth, dir string) string {
		cfg.AuthorizeURL = url
		secret := testkit.Must(EnsureAuthorizeSecret(cfg, dir))
		testkit.Must(config.SigningKey(secret))
		return secret
	}
	shared := config.Auth{Secret: "a secret for tests, 32 bytes or more"}
	if first, second := secretOf(shared, t.TempDir()), secretOf(shared, t.TempDir()); first != second {
		t.Error("two nodes with one secret sign differently")
	}
	provided, dir := config.Auth{JWKSURL: "https://id.example.com/keys"}, t.TempDir()
	if own := secretOf(provided, dir); own != secretOf(provided, dir) || own == secretOf(provided, t.TempDir()) {
		t.Error("a node's own secret does not last, or is not its own")
	}
	if _, err := Secret(provided, dir); err == nil {
		t.Error("the node has got a secret for tokens")
	}
}

func TestClaimsAreKeptOnlyForABackEnd(t *testing.T) {
	cfg := config.Auth{Secret: "a secret for tests, 32 bytes or more"}
	token := testkit.Must(Sign(cfg, []byte(cfg.Secret), "alice", grant.Grant{}, time.Hour))
	for _, url := range []string{"", "http://app.example.com/"} {
		cfg.AuthorizeURL = url
		caller := testkit.Must(testkit.Must(New(cfg, t.TempDir())).Verify(token))
		if (caller.Claims == nil) != (url == "") {
			t.Errorf("with the URL %q, the claims are %v", url, caller.Claims)
		}
	}
}
