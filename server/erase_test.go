package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/server/auth"
)

func TestErasedSubjectLeavesEveryRouteAndEveryFile(t *testing.T) {
	n := startNode(t)
	user, secret, kept := rand.Text(), rand.Text(), rand.Text()
	name := func(leaf string) string { return "/users/" + user + "/" + leaf }
	n.Define("c", "/users/**", obj{"backoff": anHour})
	n.Define("idle", "/users/**", nil)
	first := n.Publish("/users/bob/profile", kept)
	for _, leaf := range []string{"acked", "dead", "waiting", "flying"} {
		n.Publish(name(leaf), secret)
	}
	worker := n.Worker("c", obj{"max_in_flight": 5})
	n.confirm("ack", worker.Expect("message"), nil)
	acked := worker.Expect("message")
	n.confirm("ack", acked, obj{"reply": secret})
	n.confirm("reject", worker.Expect("message"), obj{"error": secret})
	n.confirm("nack", worker.Expect("message"), obj{"error": secret})
	flying := worker.Expect("message")
	n.Batch(obj{"subject": name("delayed"), "data": secret, "delay_ms": 3_600_000, "supersedes": []string{name("older")}},
		obj{"subject": name("standard"), "data": secret, "qos": "standard", "reply_to": "/$inbox/root/1", "headers": obj{"h": secret}},
		obj{"subject": name("text"), "data": secret, "append": true, "qos": "standard"})
	live := n.Dial()
	cursor := live.Subscribe("/users/*/acked", nil)[0].Cursor
	if len(testkit.FilesWith(n.config.DataDir, secret)) == 0 || len(testkit.FilesWith(n.config.DataDir, user)) == 0 {
		t.Fatal("the search does not find what is there")
	}

	erased := n.Erase("/users/" + user + "/**")
	if erased.State != "rewriting" && erased.State != "done" || erased.Messages != 5 || erased.Snapshots != 7 {
		t.Errorf("the answer is %+v", erased)
	}
	testkit.WantOutline(t, []testkit.Frame{live.Next()}, "update "+name("acked")+" deleted")
	if history, snapshots := n.History("/**"), n.Snapshots("/**"); len(history) != 1 || len(snapshots) != 1 || history[0].Seq != first {
		t.Errorf("history has %v, and the snapshots are %v", history, snapshots)
	}
	n.AwaitCounts("c", counts{Acked: 2, Cancelled: 3})
	n.AwaitCounts("idle", counts{Pending: 1, Cancelled: 4})
	n.confirm("ack", flying, obj{"reply": secret})
	if answer := n.Do(http.MethodGet, fmt.Sprint("/v1/deliveries/", acked.Seq), nil); answer.Status != http.StatusGone {
		t.Errorf("its report is %v", answer)
	}
	testkit.WantOutline(t, n.Dial().Subscribe("/users/**", obj{"cursor": cursor[:17] + "0"}),
		"subscribed", fmt.Sprintf("recovered /users/bob/profile %q", kept), "synced full")

	n.AwaitErasure(erased.ID, "done")
	for what, marker := range map[string]string{"data": secret, "name": user} {
		if files := testkit.FilesWith(n.config.DataDir, marker); len(files) > 0 {
			t.Errorf("the %s is still in %v", what, files)
		}
	}
	n.restart()
	if got := n.Erasure(erased.ID); got.State != "done" || len(testkit.FilesWith(n.config.DataDir, kept)) == 0 {
		t.Errorf("after a restart, the erasure is %+v, or has taken too much", got)
	}
}

func TestErasureKeepsTheCountsOfTenantsAndOfThoseWhoArePresent(t *testing.T) {
	n := startNode(t, withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxBytes: 1 << 20}), func(c *config.Config) { c.Presence = true })
	n.Batch(obj{"subject": "/t/acme/alice", "data": 1}, obj{"subject": "/t/acme/alice", "data": 2}, obj{"subject": "/t/acme/bob", "data": 3})
	n.As(token(t, "alice", grant.Grant{}, time.Hour)).Dial()
	testkit.Eventually(t, "alice is present", func() bool { return len(n.Snapshots("/$presence/alice")) == 1 })

	n.Erase("/t/*/alice", "/$presence/alice")
	if tenants := n.Get("/v1/admin/tenants").Raw; !strings.Contains(tenants, `"messages":1,"subjects":1,`) {
		t.Errorf("the tenants are %s", tenants)
	}
	if now, past := n.Snapshots("/$presence/alice"), n.History("/$presence/alice"); len(now) != 1 || len(past) != 0 {
		t.Errorf("her presence is %v, and its history %v", now, past)
	}
}

func TestErasureGivesAFullConsumerItsRoomBack(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a/*", obj{"max_bytes": 1 << 20})
	large := strings.Repeat("x", 100<<10)
	for n.Do(http.MethodPost, "/v1/publish/a/alice", []string{large}).Status == http.StatusOK {
		continue
	}
	n.Erase("/a/alice")
	n.Publish("/a/bob", large)
}

// BenchmarkErasure erases one user in a thousand from 1 GB of messages that cannot be compressed,
// which a consumer has yet to read, and then a hundred more at once. Another client publishes meanwhile.
func BenchmarkErasure(b *testing.B) {
	const users, each = 1000, 1000
	cfg := config.Default()
	cfg.Listen, cfg.DataDir, cfg.Auth.Secret, cfg.History.MaxBytes = "127.0.0.1:0", b.TempDir(), testSecret, 4<<30
	server := testkit.Must(Open(cfg, slog.New(slog.DiscardHandler)))
	ctx, stop := context.WithCancel(b.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(ctx) })
	defer serving.Wait()
	defer stop()
	signed := testkit.Must(auth.Sign(config.Auth{}, []byte(testSecret), "root", grant.Grant{Admin: true}, time.Hour))
	api := testkit.API{T: b, URL: "http://" + server.Addr().String(), Token: signed}
	api.Define("c", "/users/**", obj{"max_bytes": 4 << 30})
	marker := []byte(rand.Text())
	for range each {
		drafts := make([]message.Draft, users)
		for i := range drafts {
			drafts[i] = message.Draft{Subject: fmt.Sprint("/users/", i, "/notes"), Data: make([]byte, 1000), Binary: true}
			_, _ = rand.Read(drafts[i].Data) // it never fails
		}
		copy(drafts[0].Data, marker)
		testkit.Must(0, server.Publish(ctx, drafts...))
	}

	measure := func(what string, from, to int) {
		began, ids := time.Now(), make([]string, to)
		var slowest time.Duration
		var publishing sync.WaitGroup
		busy, rest := context.WithCancel(ctx)
		publishing.Go(func() {
			for wait.Sleep(busy, time.Millisecond) {
				sent := time.Now()
				api.Publish("/other", 1)
				slowest = max(slowest, time.Since(sent))
			}
		})
		var asking sync.WaitGroup
		for i := from; i < to; i++ {
			asking.Go(func() { ids[i] = api.Erase(fmt.Sprint("/users/", i, "/**")).ID })
		}
		asking.Wait()
		b.ReportMetric(time.Since(began).Seconds(), what+"-answered-s")
		for _, id := range ids[from:] {
			for api.Erasure(id).State != "done" {
				time.Sleep(50 * time.Millisecond)
			}
		}
		b.ReportMetric(time.Since(began).Seconds(), what+"-done-s")
		rest()
		publishing.Wait()
		b.ReportMetric(slowest.Seconds(), what+"-slowest-publish-s")
	}
	measure("one", 0, 1)
	if files := testkit.FilesWith(cfg.DataDir, string(marker[:8])); len(files) > 0 {
		b.Errorf("the data is still in %v", files)
	}
	measure("hundred", 1, 101)
}

func TestBackupAfterAnErasureHasNoneOfIt(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	secret := rand.Text()
	n.Publish("/a", secret)
	n.Erase("/a")
	backup := testkit.Must(gzip.NewReader(strings.NewReader(n.Get("/v1/admin/backup").Raw)))
	if files := testkit.Must(io.ReadAll(backup)); bytes.Contains(files, []byte(secret)) {
		t.Error("the backup has the erased message")
	}
}
