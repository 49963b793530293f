package server

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/auth"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

type obj = testkit.JSON

const testSecret = "a secret for tests, 32 bytes or more"

// A node is a running server, and its API as an admin. Its URL changes with each start.
type node struct {
	testkit.API
	t      *testing.T
	config config.Config
	disk   vfs.FS
	log    logBuffer
	server *Server
	stop   func() // shuts down gracefully; does nothing the second time
}

// startNode starts a server on the real disk, with default settings as changed by tweaks.
func startNode(t *testing.T, tweaks ...func(*config.Config)) *node {
	t.Helper()
	return startNodeOn(t, vfs.Default, tweaks...)
}

func startNodeOn(t *testing.T, disk vfs.FS, tweaks ...func(*config.Config)) *node {
	t.Helper()
	n := &node{t: t, config: config.Default(), disk: disk}
	n.config.Listen, n.config.DataDir, n.config.Auth.Secret = "127.0.0.1:0", "/data", testSecret
	if disk == vfs.Default {
		n.config.DataDir = t.TempDir()
	}
	for _, tweak := range tweaks {
		tweak(&n.config)
	}
	n.API = testkit.API{T: t, Token: token(t, "root", grant.Grant{Admin: true}, time.Hour)}
	n.start()
	return n
}

func (n *node) start() {
	n.t.Helper()
	server, err := open(n.config, slog.New(slog.NewTextHandler(&n.log, nil)), n.disk)
	if err != nil {
		n.t.Fatalf("start: %v", err)
	}
	n.server, n.URL = server, "http://"+server.Addr().String()

	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx) }()
	n.stop = sync.OnceFunc(func() {
		testkit.HTTP.CloseIdleConnections()
		cancel()
		if err := <-served; err != nil {
			n.t.Errorf("serve: %v", err)
		}
	})
	n.t.Cleanup(n.stop)
}

// restart stops the server and starts it again, with n.config and n.disk as they are by then.
func (n *node) restart() {
	n.t.Helper()
	n.stop()
	n.start()
}

func token(t *testing.T, user string, g grant.Grant, ttl time.Duration) string {
	t.Helper()
	signed, err := auth.Sign(config.Auth{}, []byte(testSecret), user, g, ttl)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func withRules(rules ...config.Rule) func(*config.Config) {
	return func(c *config.Config) { c.Subjects = rules }
}

func withTail(bytes config.Bytes) func(*config.Config) {
	return func(c *config.Config) { c.Limits.TailBytes = bytes }
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
