package config

import (
	"strings"
	"testing"
)

func TestWebhookTargetsAreComparedAsParsedURLs(t *testing.T) {
	list := Webhooks{AllowedURLs: []string{"https://a.example/hooks/", "http://b.example:8080"}}
	for target, want := range map[string]bool{
		"https://a.example/hooks":                 true,
		"HTTPS://A.example:443/hooks/x?key=1":     true,
		"https://user:hidden@a.example/h%6Foks/x": true,
		"http://b.example:8080":                   true,
		"http://b.example:8080/any/path":          true,

		"":                                     false,
		"a.example/hooks":                      false,
		"http://a.example:443/hooks":           false,
		"https://a.example:444/hooks":          false,
		"https://a.example":                    false,
		"https://a.example/hooks2?hidden":      false,
		"https://a.example/Hooks":              false,
		"https://a.example/hooks%2Fx":          false,
		"https://a.example.c.example/hooks":    false,
		"https://a.example:hidden@c.example/":  false,
		"https://a.example/hooks/../admin":     false,
		"https://a.example/hooks/%2e%2E/admin": false,
		"https://a.example/hooks/..%2Fadmin":   false,
		`https://a.example/hooks/..\admin`:     false,
		"https://a.example/hooks/..;/admin":    false,
		"https://a.example/hooks/%zz?hidden":   false,
		"http://b.example":                     false,
	} {
		if err := list.Check(target); (err == nil) != want || err != nil && strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v, want allowed: %t", target, err, want)
		}
		if Default().Webhooks.Check(target) == nil {
			t.Errorf("%s is allowed by default", target)
		}
	}
}

func TestMisleadingAllowedURLsAreRefused(t *testing.T) {
	for _, entry := range []string{
		"*", "a.example", "ftp://a.example", "https://*.example", "https://a.example:70000", "https://a.example/*",
		"https://u:hidden@a.example", "https://a.example/?hidden", "https://a.example/a/../b",
	} {
		c := Default()
		c.Webhooks.AllowedURLs = []string{entry}
		if err := c.Validate(); err == nil || !strings.HasPrefix(err.Error(), "webhooks.allowed_urls[0]: ") || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
