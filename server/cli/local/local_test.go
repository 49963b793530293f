package local_test

import (
	"errors"
	"net/url"
	"testing"

	"github.com/tidegate/tidegate/server/cli/local"
)

func TestOnlyARunningServerIsFound(t *testing.T) {
	dir := t.TempDir()
	if _, err := local.Find(dir); !errors.Is(err, local.ErrNeverRan) {
		t.Fatalf("in an empty directory: %v", err)
	}
	for address, want := range map[string]string{
		":1":             "http://127.0.0.1:1",
		"[::]:2":         "http://127.0.0.1:2",
		"0.0.0.0:3":      "http://127.0.0.1:3",
		"[::1]:4":        "http://[::1]:4",
		"[fe80::1%e0]:5": "http://[fe80::1%25e0]:5",
	} {
		announcement, err := local.Announce(dir, local.URL(address, false))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := local.Find(dir); err != nil || got.String() != want {
			t.Errorf("%s: found %v, %v; want %s", address, got, err, want)
		}
		announcement.Close()
		if got, err := local.Find(dir); !errors.Is(err, local.ErrStopped) {
			t.Errorf("%s: after the end, found %v, %v", address, got, err)
		}
	}
}

func TestSame(t *testing.T) {
	for text, want := range map[string]bool{
		"http://127.0.0.1:9":         true,
		"http://localhost:9/":        true,
		"http://127.0.0.1:90":        false,
		"https://127.0.0.1:9":        false,
		"http://127.0.0.2:9":         false,
		"http://127.0.0.1:9/other":   false,
		"http://localhost.example:9": false,
	} {
		if given, _ := url.Parse(text); local.Same(given, local.URL("127.0.0.1:9", false)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}
