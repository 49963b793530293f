package auth

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

// providerWithAKey returns a provider that has fetched and saved one key, and a way to have it fetch another answer.
func providerWithAKey(t *testing.T) (p *provider, dir string, fetch func(status int, body string)) {
	t.Helper()
	answers := make(chan func(http.ResponseWriter), 1)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { (<-answers)(w) }))
	t.Cleanup(web.Close)
	dir = t.TempDir()
	p = newProvider(web.URL, dir)
	fetch = func(status int, body string) {
		answers <- func(w http.ResponseWriter) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
		_ = p.refresh(t.Context(), web.Client(), slog.New(slog.DiscardHandler))
	}
	public, _, _ := ed25519.GenerateKey(nil)
	fetch(200, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":"`+base64.RawURLEncoding.EncodeToString(public)+`"}]}`)
	return p, dir, fetch
}

func TestAnAnswerWithdrawsKeysAndAnOutageDoesNot(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		left   int
	}{
		{200, `{"keys":[]}`, 0},
		{200, `{"keys":null}`, 0},
		{200, `{}`, 0},
		{200, `{"keys":[{"kty":"oct","k":"AAAA"},{"kty":"unheard of"},7],"more":1}`, 0},
		{410, "gone", 0},
		{200, "", 1},
		{200, "null", 1},
		{200, `{"keys":[`, 1},
		{200, `{"keys":"none"}`, 1},
		{200, `{"error":"try later"}`, 1},
		{200, "<html>Maintenance</html>", 1},
		{404, "not found", 1},
		{503, `{"keys":[]}`, 1},
	} {
		p, dir, fetch := providerWithAKey(t)
		fetch(c.status, c.body)
		if now, restarted := len(p.keys), len(newProvider(p.url, dir).keys); now != c.left || restarted != c.left {
			t.Errorf("%d %s left %d keys, and %d after a restart; want %d", c.status, c.body, now, restarted, c.left)
		}
	}
}

func TestWithdrawalThatCannotBeSavedStillOutlivesARestart(t *testing.T) {
	p, dir, fetch := providerWithAKey(t)
	if err := os.Mkdir(p.file+".tmp", 0o700); err != nil {
		t.Fatal(err)
	}
	fetch(200, noKeys)
	if len(newProvider(p.url, dir).keys) != 0 {
		t.Error("the key is back")
	}
}

func TestKeySetIsGoneAfterAnHourOfNotFound(t *testing.T) {
	var p provider
	for _, c := range []struct {
		minute time.Duration
		status int
		gone   bool
	}{{0, 404, false}, {59, 200, false}, {61, 404, false}, {120, 404, false}, {121, 502, false}, {122, 404, true}} {
		if got := p.gone(c.status, time.Unix(0, 0).Add(c.minute*time.Minute)); got != c.gone {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
