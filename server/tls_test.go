package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// issueCertificate writes a new one for loopback, and returns a client that trusts it alone.
func issueCertificate(t *testing.T, files config.TLS) *http.Client {
	t.Helper()
	if err := testkit.Certify(files.CertFile, files.KeyFile, "127.0.0.1"); err != nil {
		t.Fatal(err)
	}
	chain, _ := os.ReadFile(files.CertFile)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func TestTLSCarriesABacklogInOrderThroughARenewal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	files := config.TLS{CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key")}
	client := issueCertificate(t, files)
	n := startNode(t, withTail(256*config.KiB), func(c *config.Config) { c.TLS = files })
	address, header := "https://"+n.server.Addr().String(), http.Header{"Authorization": {"Bearer " + n.Token}}
	publishes := func(client *http.Client, body string) bool {
		request, _ := http.NewRequest(http.MethodPost, address+"/v1/publish", strings.NewReader(body))
		request.Header = header
		response, err := client.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}

	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, address+"/v1/ws", &websocket.DialOptions{HTTPClient: client, HTTPHeader: header}) //nolint:bodyclose // the library closes it
	if err != nil {
		t.Fatal(err)
	}
	s := testkit.Wrap(t, conn)
	defer s.Cut()
	s.Subscribe("/a", nil)

	const batches, each, other = 10, 500, `{"subject":"/other","data":1}`
	for range batches {
		if !publishes(client, strings.Repeat(fmt.Sprintf(`{"subject":"/a","data":%q}`, strings.Repeat("x", 1000)), each)) {
			t.Fatal("a publish failed")
		}
	}
	if err := os.WriteFile(files.KeyFile, []byte("half written"), 0o600); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the old pair serves on", func() bool { return publishes(client, other) && strings.Contains(n.log.String(), "the old one stays") })
	renewed := issueCertificate(t, files)
	testkit.Eventually(t, "the new pair serves", func() bool { return publishes(renewed, other) })

	for seq := uint64(1); seq <= batches*each; {
		if f := s.Next(); f.Op == "message" && f.Type != "snapshot" {
			if f.Seq != seq {
				t.Fatalf("got %s, want seq %d", f, seq)
			}
			seq++
		}
	}
	go n.stop()
	if code, _ := s.Closed(); code != 1012 {
		t.Errorf("closed with %d", code)
	}
}
