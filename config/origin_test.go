package config

import (
	"strings"
	"testing"
)

func TestOriginIsAllowedOnlyByAnEntryThatMatchesIt(t *testing.T) {
	for _, c := range []struct{ entry, allowed, refused string }{
		{"*", "https://a.example null", ""},
		{
			"https://app.example.com",
			"https://app.example.com HTTPS://App.Example.com:443/",
			"http://app.example.com https://app.example.com:8443 https://x.app.example.com https://myapp.example.com " +
				"https://app.example.com.other.example https://app.example.com@other.example app.example.com null",
		},
		{"HTTPS://App.Example.com:443/", "https://app.example.com", "http://app.example.com:443"},
		{
			"https://*.example.com",
			"https://a.example.com https://a.b.example.com",
			"https://example.com https://myexample.com https://a.example.com:8443 https://other.example/.example.com https://*.example.com",
		},
		{"http://localhost:*", "http://localhost http://localhost:5173", "https://localhost:5173 http://localhost.example"},
		{"example.com", "http://example.com https://example.com", "https://example.com:80 http://example.com:3000 ftp://example.com"},
		{"localhost:3000", "http://localhost:3000 https://localhost:3000", "http://localhost http://localhost:30000"},
		{"http://[::1]:3000", "http://[::1]:3000 http://[0:0::1]:3000", "http://[::1] http://[::2]:3000"},
		{"capacitor://localhost", "capacitor://localhost", "http://localhost"},
	} {
		cfg := Default()
		cfg.AllowedOrigins = []string{"https://first.example", c.entry}
		wantEqual(t, cfg.Validate(), nil)
		for want, origins := range map[bool]string{true: c.allowed, false: c.refused} {
			for origin := range strings.FieldsSeq(origins) {
				if got := cfg.AllowsOrigin(origin); got != want {
					t.Errorf("%q allows %q = %v", c.entry, origin, got)
				}
			}
		}
	}
	if Default().AllowsOrigin("http://localhost") {
		t.Error("an empty list allows an origin")
	}
}

func TestEntryThatCannotMatchIsRefused(t *testing.T) {
	for _, entry := range []string{
		"", "null", "https://", "https://*", "https://app*.example.com", "https://a.*.com", "https://example.com/app",
		"https://example.com:99999", "https://example.com:", "wss://example.com", "https://bücher.example", "a.example, b.example",
	} {
		if checkOrigin(entry) == nil {
			t.Errorf("%q is accepted", entry)
		}
	}
}
