package server

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/admin"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/health"
)

func roomyDisk() *smallDisk {
	disk := &smallDisk{FS: vfs.NewMem()}
	disk.free.Store(1 << 30)
	return disk
}

// mute returns the address of a server that hangs up on everyone.
func mute(t *testing.T) string {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func withBrokenBridge(t *testing.T) func(*config.Config) {
	return func(c *config.Config) {
		c.Bridges = []config.Bridge{{Name: "plant", Type: config.MQTTBridge, Servers: []string{mute(t)}, Read: []string{"a"}}}
	}
}

func TestHealthFollowsTheDiskAndOneClientCannotMakeItFail(t *testing.T) {
	t.Parallel()
	disk := roomyDisk()
	n := startNodeOn(t, disk, withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxSubjects: 1}))
	n.Define("small", "/small", obj{"max_bytes": 1000})
	n.Do(http.MethodPost, "/v1/publish/*", 1)
	n.As("bad").Do(http.MethodPost, "/v1/publish/a", 1)
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", obj{"subject": "/small", "data": strings.Repeat("x", 2000)}), 503, "storage_full", "larger")
	admin.AwaitHealth(n.API, wire.Healthy)

	n.Publish("/t/x/a", 1)
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/t/x/b", 1), 503, "storage_full", "max_subjects")
	disk.free.Store(200 << 20)
	h := admin.AwaitHealth(n.API, wire.Warning, "disk_filling", "tenant_over_budget")
	f := h.Findings[0]
	if !slices.Equal(f.Nodes, []string{h.Node}) || f.Since == 0 || f.Since > h.Time || h.Nodes[0].Disk.FreeBytes != 200<<20 {
		t.Errorf("got %+v", h)
	}
	disk.free.Store(100 << 20)
	admin.AwaitHealth(n.API, wire.Failing, "disk_full", "tenant_over_budget")
	n.awaitStats(map[string]float64{"health_findings": 2, "disk_reserve_bytes": 128 << 20})
	disk.free.Store(1 << 30)
	admin.AwaitHealth(n.API, wire.Warning, "tenant_over_budget")
}

func TestHealthFollowsConsumersBreakersAndBridges(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	status.Store(http.StatusGone)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	defer hook.Close()
	n := startNodeOn(t, roomyDisk(), withBrokenBridge(t), func(c *config.Config) { c.Webhooks.AllowedURLs = []string{hook.URL} })
	n.Define("hook", "/hook", obj{"webhook": obj{"url": hook.URL}})
	n.Define("full", "/full", obj{"max_bytes": 1000})
	n.Define("lossy", "/lossy", obj{"max_bytes": 1000, "when_full": "drop", "max_age": "1d"})
	n.Publish("/hook", 1)
	testkit.Eventually(t, "a consumer is full", func() bool { return n.Do(http.MethodPost, "/v1/publish/full", 1).Status != http.StatusOK })
	testkit.Eventually(t, "a drop is found", func() bool { // those before the first survey are of unknown age
		n.Publish("/lossy", 1)
		return strings.Contains(n.Get("/v1/admin/health").Raw, "messages_dropped")
	})
	n.OK(http.MethodDelete, testkit.ConsumerPath("lossy"), nil)
	testkit.Eventually(t, "the rest is found", func() bool {
		text := n.Get("/v1/admin/health").Raw
		return strings.Contains(text, "consumer_full") && strings.Contains(text, "410 Gone")
	})

	n.OK(http.MethodDelete, testkit.ConsumerPath("full"), nil)
	status.Store(http.StatusOK)
	n.OK(http.MethodPost, testkit.ConsumerPath("hook")+"/resume", nil)
	f := admin.AwaitHealth(n.API, wire.Warning, "bridge_failing").Findings[0]
	if f.Name != "plant" || f.Detail == "" || f.Link != "#/bridges" {
		t.Errorf("got %+v", f)
	}
}

func TestSurveyTellsAnOfferedMessageFromAHeldOne(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, roomyDisk())
	n.Define("c", "/a", nil)
	n.Publish("/a", 1)
	standing := func() (s consume.Standing) {
		n.server.health.Survey(t.Context(), func(c *health.Consumer) { s = c.Standing })
		return s
	}
	s := standing()
	if !s.Offers || s.Pending != 1 || s.Due != 0 {
		t.Errorf("without a worker: %+v", s)
	}
	consumed(t, n.Worker("c", nil), 1, 1)
	s = standing()
	if s.Offers || s.InFlight != 1 || s.Due == 0 {
		t.Errorf("with a worker: %+v", s)
	}
}

func TestAlertsAndDashboardNameOnlyWhatTheServerExposes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	files := config.TLS{CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key")}
	issueCertificate(t, files)
	alone := startNodeOn(t, roomyDisk(), withBrokenBridge(t), func(c *config.Config) { c.TLS = files })
	noNATS := mute(t)
	waiting := startNode(t, func(c *config.Config) { c.Cluster.NATSURLs = []string{"nats://" + noNATS} })

	h := admin.Health(waiting.API)
	if h.Status != wire.Failing || h.Findings[0].Kind != "no_node_ready" {
		t.Errorf("a node that is not ready answered %+v", h)
	}
	exposed := map[string]bool{}
	testkit.Eventually(t, "the source has started", func() bool { return len(alone.server.instance.Load().bridges.Sources()) > 0 })
	for _, n := range []*node{alone, waiting} {
		for _, family := range testkit.Must(n.server.metrics.Gather()) {
			name := family.GetName()
			for _, m := range family.GetMetric() {
				exposed[name+"_bucket"] = m.GetHistogram() != nil
				exposed[name] = true
				for _, label := range m.GetLabel() {
					exposed[name+" "+label.GetName()+"="+label.GetValue()] = true
				}
			}
		}
	}

	selector := regexp.MustCompile(`\b((?:tidegate|process|go)_\w+)(\{[^}]*\})?`)
	matcher := regexp.MustCompile(`(\w+)=\\?"(\w+)\\?"`)
	for _, file := range []string{"alerts.yml", "dashboard.json"} {
		text := testkit.Must(os.ReadFile("../docs/monitoring/" + file))
		selectors := selector.FindAllStringSubmatch(string(text), -1)
		if len(selectors) < 20 || filepath.Ext(file) == ".json" && !json.Valid(text) {
			t.Errorf("%s is broken, with %d metrics", file, len(selectors))
		}
		for _, s := range selectors {
			if !exposed[s[1]] {
				t.Errorf("%s names %s, which no server exposes", file, s[1])
			}
			for _, m := range matcher.FindAllStringSubmatch(s[2], -1) {
				if !exposed[s[1]+" "+m[1]+"="+m[2]] {
					t.Errorf("%s selects %s, which no server exposes", file, s[0])
				}
			}
		}
	}
}

func TestHealthTellsOfAFailedReloadUntilOneSucceeds(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, roomyDisk())
	missing := filepath.Join(t.TempDir(), "missing.pem")
	n.tryReload(func(c *config.Config) { c.Auth.PublicKeyFile = missing })
	f := admin.AwaitHealth(n.API, wire.Warning, "reload_failed").Findings[0]
	if !strings.Contains(f.Detail, "auth.public_key_file") {
		t.Errorf("got %+v", f)
	}
	n.reload(func(c *config.Config) { c.Auth.PublicKeyFile, c.Listen = "", "127.0.0.1:1" })
	admin.AwaitHealth(n.API, wire.Warning, "restart_needed")
}

func TestHealthAnswersWhileTheStoreHangs(t *testing.T) {
	t.Parallel()
	var gate syncGate
	n := startNodeOn(t, gate.disk())
	n.Define("c", "/a", nil)
	var publishing sync.WaitGroup
	release := gate.hold(t, func() { publishing.Go(func() { _, _ = n.Try(http.MethodPost, "/v1/publish/a", 1) }) })
	admin.Health(n.API)
	testkit.Eventually(t, "the write is timed", func() bool { return n.server.health.Facts().Applying > 0 })
	release()
	publishing.Wait()
	testkit.Eventually(t, "it is over", func() bool { return n.server.health.Facts().Applying == 0 })
}

func TestHealthFollowsTheIdentityProvider(t *testing.T) {
	t.Parallel()
	_, jwk := newECKey(t, "k")
	provider := startIssuer(t)
	n := startNodeOn(t, roomyDisk(), provider.trust)
	stranger, _ := newECKey(t, "unknown")
	await := func(want string) {
		t.Helper()
		testkit.Eventually(t, "the findings are "+want, func() bool {
			n.reads(provider.sign(stranger, "unknown", nil), "/a") // which has the node fetch the keys
			return ownFindings(n) == want
		})
	}
	await("jwks_no_keys")
	provider.keys.Store(&[]obj{jwk})
	await("")
	provider.keys.Store(nil)
	await("jwks_failing")
}

// ownFindings gives the kinds and names of what a node finds about itself.
func ownFindings(n *node) string {
	var words []string
	for _, f := range n.server.health.Report().Own {
		words = append(words, f.Kind, f.Name)
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func (n *node) awaitShortage(setting string) {
	n.t.Helper()
	testkit.Eventually(n.t, "health names "+setting, func() bool { return strings.Contains(ownFindings(n), "callers_refused "+setting) })
}
