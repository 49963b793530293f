package server

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/auth"
)

// tryReload has the server reload n.config, as changed by tweaks.
func (n *node) tryReload(tweaks ...func(*config.Config)) testkit.Answer {
	n.t.Helper()
	wanted := n.config
	for _, tweak := range tweaks {
		tweak(&wanted)
	}
	n.server.reloader.mu.Lock()
	n.server.ReloadFrom(config.Loaded{}, func() (config.Loaded, error) { return config.Loaded{Config: wanted}, wanted.Validate() }, new(slog.LevelVar))
	n.server.reloader.mu.Unlock()
	answer := n.Do(http.MethodPost, "/v1/admin/reload", nil)
	if answer.Status == http.StatusOK {
		n.config = wanted
	}
	return answer
}

func (n *node) reload(tweaks ...func(*config.Config)) (reloaded wire.Reloaded) {
	n.t.Helper()
	answer := n.tryReload(tweaks...)
	if answer.Status != http.StatusOK || json.Unmarshal([]byte(answer.Raw), &reloaded) != nil {
		n.t.Fatalf("reload: %d %s", answer.Status, answer.Raw)
	}
	return reloaded
}

func TestReloadReachesOpenConnectionsAndNamesWhatNeedsARestart(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem())
	open := visitor(n.API)
	got := n.reload(withRules(config.Rule{Match: "/a", QoS: "standard"}), func(c *config.Config) {
		c.AllowedOrigins, c.Limits.Subscriptions, c.Heartbeat = []string{"https://app.example.com"}, 1, time.Hour
	})
	if fmt.Sprint(got.Changed, got.NeedsRestart) != "[allowed_origins subjects limits.subscriptions] [heartbeat]" {
		t.Errorf("the answer is %+v", got)
	}
	if seq := n.Publish("/a", 1); seq != 0 || n.server.config.Load().Heartbeat != config.Default().Heartbeat {
		t.Errorf("a publish got seq %d, or the heartbeat has changed", seq)
	}
	open.Expect("message")
	open.Send(obj{"op": "subscribe", "id": 99, "subject": "/b"})
	if f := open.Next(); f.Code != "too_large" {
		t.Errorf("a second subscription got %s", f)
	}
	n.OK(http.MethodGet, "/v1/snapshot/a", nil, "Origin", "https://app.example.com")
	n.awaitStats(map[string]float64{"reload_successful": 1, "reload_needs_restart": 1})
	if !strings.Contains(n.log.String(), "until a restart\" settings=heartbeat") || !strings.Contains(n.log.String(), "setting=limits.subscriptions from=1000 to=1\n") {
		t.Errorf("the log is %s", n.log.String())
	}
}

func TestBadSettingsChangeNothingAndSayWhy(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem())
	open, before, down := visitor(n.API), n.server.config.Load(), startIssuer(t)
	down.keys.Store(nil)
	for words, spoil := range map[string]func(*config.Config){
		"limits.publish_rate":          func(c *config.Config) { c.Limits.PublishRate = 0 },
		"auth.public_key_file":         func(c *config.Config) { c.Auth.PublicKeyFile = t.TempDir() + "/absent.pem" },
		"history.max_bytes would fall": func(c *config.Config) { c.History.MaxBytes = 500 },
		"provider answered 502":        down.trust,
		"it has no RSA":                startIssuer(t).trust,
		"bridge b: ca_file": func(c *config.Config) {
			c.Bridges = []config.Bridge{{Name: "b", Type: config.MQTTBridge, Servers: []string{"127.0.0.1:1"}, CAFile: t.TempDir() + "/absent.pem"}}
		},
	} {
		wantRefusal(t, n.tryReload(spoil, func(c *config.Config) { c.Auth.Secret = otherSecret }), 400, "bad_request", words)
		if !strings.Contains(n.log.String(), words) || n.server.config.Load() != before {
			t.Errorf("%s: the settings have changed, or the log does not say why not", words)
		}
	}
	n.Publish("/a", 1)
	open.Expect("message")
	n.awaitStats(map[string]float64{"reload_successful": 0})
	n.reload()
	n.awaitStats(map[string]float64{"reload_successful": 1})
}

const otherSecret = "another secret for tests, as long as the first"

func TestOnlyARemovedKeyEndsItsConnections(t *testing.T) {
	t.Parallel()
	n := startAsking(t)
	old, ofOld := n.Token, visitor(n.API)
	n.reload(func(c *config.Config) { c.Auth.Secret, c.Auth.PreviousSecret = otherSecret, testSecret })
	n.Token = testkit.Must(auth.Sign(config.Auth{}, []byte(otherSecret), "root", grant.Grant{Admin: true}, time.Hour))
	ofNew := visitor(n.API)
	n.As(old).Publish("/a", 1)
	ofOld.Expect("message")

	n.reads(userToken("bob", nil), "/a")
	asked, verifier := n.backEnd.Take()[0], testkit.Must(standardwebhooks.NewWebhook(testkit.Must(auth.AuthorizeSecret(n.config.Auth, ""))))
	if err := verifier.Verify(asked.Body, asked.Header); err != nil {
		t.Errorf("the back end's question is not signed as the new secret has it: %v", err)
	}

	n.reload(func(c *config.Config) { c.Auth.PreviousSecret = "" })
	if code, frames := ofOld.Closed(); code != 4001 || !strings.Contains(frames[0].Message, "withdrawn") || n.reads(old, "/a") != 401 {
		t.Errorf("closed with %d after %v, or the token still works", code, frames)
	}
	n.Publish("/a", 2)
	ofNew.Expect("message")
	ofNew.Expect("message")
}

func TestProviderThatMovesKeepsTheKeysThatItStillHas(t *testing.T) {
	t.Parallel()
	keptKey, keptJWK := newECKey(t, "kept")
	lostKey, lostJWK := newECKey(t, "lost")
	first, second := startIssuer(t, keptJWK, lostJWK), startIssuer(t, keptJWK)
	n := startNode(t)
	n.reload(first.trust)
	n.Token = tokenWith(t, obj{"sub": "root", "iss": n.config.Auth.Issuer, "aud": n.config.Auth.Audience})
	all := obj{"permissions": obj{"admin": true}}
	ofKept, ofLost := visitor(n.As(first.sign(keptKey, "kept", all))), visitor(n.As(first.sign(lostKey, "lost", all)))

	n.reload(second.trust)
	if code, _ := ofLost.Closed(); code != 4001 {
		t.Errorf("closed with %d", code)
	}
	testkit.Eventually(t, "the new address is kept fresh", func() bool { return second.fetches.Load() > 1 })
	n.Publish("/a", 1)
	ofKept.Expect("message")
	n.reload(func(c *config.Config) { c.Auth.JWKSURL = "" })
	if code, _ := ofKept.Closed(); code != 4001 {
		t.Errorf("without a provider it closed with %d", code)
	}
}

func TestOnlyANarrowedAnonymousGrantEndsItsConnections(t *testing.T) {
	t.Parallel()
	allow := func(patterns ...subject.Pattern) func(*config.Config) {
		return func(c *config.Config) { c.Auth.Anonymous.Subscribe = patterns }
	}
	n := startNodeOn(t, vfs.NewMem(), allow("/a"))
	narrow := visitor(n.As(""))
	n.reload(allow("/a", "/b"))
	wide := visitor(n.As(""))
	n.reload()
	n.reload(allow("/a"))
	if code, frames := wide.Closed(); code != 1012 || !strings.Contains(frames[0].Message, "auth.anonymous") || n.reads("", "/b") != 401 {
		t.Errorf("closed with %d after %v, or /b is still open", code, frames)
	}
	n.Publish("/a", 1)
	narrow.Expect("message")
	n.reload(allow())
	if code, _ := narrow.Closed(); code != 1012 {
		t.Errorf("closed with %d", code)
	}
}

func TestReloadedBudgetsCountAndTrimWhatIsStored(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem())
	n.Batch(sized("/t/a/1"), sized("/t/a/1"), sized("/t/b/1"), obj{"subject": "/t/a/2", "data": 1, "qos": "standard"})
	await := func(want string) {
		t.Helper()
		testkit.Eventually(t, "the tenants are "+want, func() bool {
			var got []string
			for _, tn := range n.tenants() {
				got = append(got, fmt.Sprint(tn.Tenant, ":", tn.Bytes, "/", tn.Subjects))
			}
			return strings.Join(got, " ") == want
		})
	}
	n.reload(withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxSubjects: 2}))
	await("a:200/2 b:100/1")
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/t/a/3", 1), 503, "storage_full", "max_subjects")

	n.reload(withBudgets(config.Budget{Match: "/t/*/{tenant}"}))
	await("1:300/2 2:0/1")
	n.Batch(slices.Repeat([]obj{sized("/t/c/1")}, 9)...)
	n.reload(withBudgets(config.Budget{Match: "/t/*/{tenant}", MaxBytes: config.KiB}))
	await("1:1000/3 2:0/1")
	n.reload(withBudgets())
	await("")
}

func TestReloadedTemplateReachesAConsumerThatIsInUse(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem(), withFleet)
	van := n.device("7")
	n.reload(withFleet, func(c *config.Config) { c.Templates[0].Subjects = []subject.Pattern{"/new/{sub}"} })
	testkit.Eventually(t, "the consumer follows", func() bool { return strings.Contains(n.Get("/v1/consumers/dev-7").Raw, "/new/7") })
	n.Publish("/new/7", 1)
	consumed(t, van, 1, 1)
}

func TestReloadLetsAWebhookFinishAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	answer := make(chan struct{})
	release := sync.OnceFunc(func() { close(answer) })
	defer release()
	n, r := startHook(t, func(http.ResponseWriter, call) { <-answer })
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 1, "max_in_flight": 1})
	n.publishHookBacklog(3)
	r.await(t, 1)

	allowed := n.config.Webhooks
	n.reload(func(c *config.Config) { c.Webhooks = config.Webhooks{} })
	release()
	n.awaitBreaker("blocked")
	n.reload(func(c *config.Config) { c.Webhooks = allowed })
	n.AwaitCounts("hook", testkit.Counts{Acked: 3})
	if calls := r.calls(); len(calls) != 3 {
		t.Errorf("the receiver got %v", calls)
	}
}

func TestReloadsAtOnceEndOnTheLastThatWasRead(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem())
	var reads atomic.Int64
	n.server.ReloadFrom(config.Loaded{}, func() (config.Loaded, error) {
		c, i := n.config, reads.Add(1)
		c.Limits.Patterns, c.Budgets = int(i), config.Budgets{{Match: subject.Pattern(fmt.Sprint("/", i))}}
		return config.Loaded{Config: c}, nil
	}, new(slog.LevelVar))
	var reloads sync.WaitGroup
	for range 8 {
		reloads.Go(func() { testkit.Must(n.server.Reload(t.Context())) })
		n.Publish("/8", 1)
	}
	reloads.Wait()
	testkit.Eventually(t, "the last budget has all", func() bool {
		tenants := n.tenants()
		return len(tenants) == 1 && tenants[0].Messages == 8
	})
	if got := n.server.config.Load().Limits.Patterns; got != 8 {
		t.Errorf("the settings are those of read %d", got)
	}
	n.stop()
	if _, err := n.server.Reload(t.Context()); err == nil || reads.Load() != 8 {
		t.Errorf("a server that has stopped answered %v", err)
	}
}
