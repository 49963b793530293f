package server

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func restoreInto(dataDir string, backup []byte) error {
	_, err := history.Restore(bytes.NewReader(backup), config.Config{DataDir: dataDir}.StoreDir(), slog.New(slog.DiscardHandler))
	return err
}

func startRestored(t *testing.T, backup []byte, tweaks ...func(*config.Config)) *node {
	t.Helper()
	return startNode(t, append(tweaks, func(c *config.Config) {
		if err := restoreInto(c.DataDir, backup); err != nil {
			t.Fatal(err)
		}
	})...)
}

func TestBackupIsOneMomentOfARunningServer(t *testing.T) {
	n := startNode(t)
	n.Publish("/a", 1)
	before := n.head()
	n.Batch(obj{"subject": "/a", "data": 2}, obj{"subject": "/b", "data": 3, "qos": "standard"})
	backup := []byte(n.Get("/v1/admin/backup").Raw)
	n.Publish("/a", 4)

	restored := startRestored(t, backup)
	restored.Publish("/c", 5)
	testkit.WantOutline(t, restored.visit("/*", obj{"cursor": before}), "subscribed", "recovered /a 2", "recovered /c 5", "snapshot /b 3", "synced full")
	if got := restored.visit("/*", obj{"cursor": n.head()})[1]; got.Op != "resync" {
		t.Errorf("a cursor from after the backup got %s", got)
	}
	if err := restoreInto(restored.config.DataDir, backup); err == nil || !strings.Contains(err.Error(), "exists") {
		t.Errorf("restoring over a store: %v", err)
	}
}

// sweptTwice waits until retention has had its chance, by what it does to a new snapshot.
func (n *node) sweptTwice() {
	for range 2 {
		n.Batch(obj{"subject": "/brief", "data": 0})
		testkit.Eventually(n.t, "a new snapshot expires", func() bool { return len(n.Snapshots("/brief")) == 0 })
	}
}

func TestRestoredDataStaysUntilTheOperatorLetsItGo(t *testing.T) {
	n := startNode(t)
	n.Batch(obj{"subject": "/old", "data": strings.Repeat("x", 4000)}, obj{"subject": "/old", "data": 2})
	backup := []byte(n.Get("/v1/admin/backup").Raw)
	brief := config.Rule{Match: "/brief", SnapshotTTL: time.Millisecond}

	for name, tweak := range map[string]func(*config.Config){
		"history.max_age":   func(c *config.Config) { c.History.MaxAge, c.Subjects = time.Millisecond, config.Rules{brief} },
		"history.max_bytes": func(c *config.Config) { c.History.MaxBytes, c.Subjects = 2000, config.Rules{brief} },
		"a rule's max_age":  withRules(brief, config.Rule{Match: "/old", MaxAge: time.Millisecond}),
		"a budget's max_bytes": func(c *config.Config) {
			c.Budgets, c.Subjects = config.Budgets{{Match: "/{tenant}", MaxBytes: 2000}}, config.Rules{brief}
		},
		"max_messages": withRules(brief, config.Rule{Match: "/old", MaxMessages: 1}),
		"snapshot_ttl": withRules(brief, config.Rule{Match: "/old", SnapshotTTL: time.Millisecond}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			restored := startRestored(t, backup, tweak)
			whole := func() bool {
				restored.Batch(obj{"subject": "/old", "data": 0, "retained": false})
				history := restored.History("/old")
				return len(history) > 0 && history[0].Seq == 1 && len(restored.Snapshots("/old")) == 1
			}
			restored.sweptTwice()
			restored.restart()
			restored.sweptTwice()
			if !whole() || !strings.Contains(restored.log.String(), "tidegate retention resume") {
				t.Fatalf("history is %.200v, and the log:\n%s", restored.History("/old"), &restored.log)
			}
			restored.OK(http.MethodPost, "/v1/admin/retention/resume", nil)
			testkit.Eventually(t, "retention removes it", func() bool { return !whole() })
		})
	}

	t.Run("retention goes on by itself if it takes nothing", func(t *testing.T) {
		restored := startRestored(t, backup)
		testkit.Eventually(t, "the pause is over", func() bool { return !restored.server.instance.Load().Gateway.RetentionPaused() })
	})
	t.Run("new messages still count against the size", func(t *testing.T) {
		restored := startRestored(t, backup, func(c *config.Config) { c.History.MaxBytes = 2000 })
		restored.Publish("/new", strings.Repeat("x", 2000))
		testkit.Eventually(t, "the oldest make room", func() bool { return len(restored.History("/old")) < 2 })
	})
}

func TestDamagedOrCutOffBackupIsRefusedAndLeavesNothing(t *testing.T) {
	n := startNode(t)
	n.Publish("/a", 1)
	backup, dir := []byte(n.Get("/v1/admin/backup").Raw), t.TempDir()
	places := []int{0, len(backup) - 1, len(backup) - 8}
	for at := 30; at < len(backup); at += len(backup) / 20 {
		places = append(places, at)
	}
	for _, at := range places {
		flipped := slices.Clone(backup)
		flipped[at] ^= 1
		for _, bad := range [][]byte{backup[:at], flipped} {
			err := restoreInto(dir, bad)
			if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "backup") || len(left) > 0 {
				t.Fatalf("%d of %d bytes, harmed at %d: error %v, and %v is left", len(bad), len(backup), at, err, left)
			}
		}
	}
}

// The files in testdata/stores are backups by earlier versions, which every later one must
// open whole. Never replace one. NEW_STORE=name adds one, when the format has grown.
func TestStoresOfEarlierVersionsOpenWhole(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	forEver := func(c *config.Config) {
		c.History.MaxAge, c.History.IdempotencyWindow = century, century
		c.Subjects = config.Rules{{Match: "/counted", MaxMessages: 1}}
	}
	if name := os.Getenv("NEW_STORE"); name != "" {
		n := startNode(t, forEver, func(c *config.Config) { c.Presence = true })
		fillStore(n)
		if err := os.WriteFile("testdata/stores/"+name+".tar.gz", []byte(n.Get("/v1/admin/backup").Raw), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	files, _ := filepath.Glob("testdata/stores/*.tar.gz")
	if len(files) == 0 {
		t.Fatal("there are none")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			backup, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			checkStore(t, startRestored(t, backup, forEver))
		})
	}
}

const year2200 = 7258118400000

var (
	keyedMessage = obj{"subject": "/keyed", "data": obj{"é": 1.5}, "idempotency_key": "k", "expires_at": year2200, "reply_to": "/$inbox/root/1"}
	storedMark   = entry.Mark{Stream: "id", Next: 42, Term: 3}
)

// fillStore uses each kind of record, and leaves the first of them in a table and the rest in the log.
func fillStore(n *node) {
	n.Publish("/cursor", n.head())
	n.Batch(keyedMessage, obj{"subject": "/bytes", "data_base64": "/wA="}, obj{"subject": "/standard", "data": 1, "qos": "standard"}, obj{"subject": "/gone", "data": 1})
	n.Delete("/gone")
	n.restart()

	n.Define("c", "/counted", obj{"ordered": true, "backoff": noBackoff, "ack_timeout_ms": 3_600_000})
	worker := n.Worker("c", nil)
	for i, op := range []string{"ack", "reject", "extend"} {
		n.Publish("/counted", i)
		n.confirm(op, worker.Next(), map[string]obj{"reject": {"error": "no"}}[op])
	}
	n.Batch(obj{"subject": "/counted", "data": 3}, obj{"subject": "/counted", "data": 4})
	n.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "gone", "expires_at": year2200})
	testkit.Eventually(n.t, "the worker is present", func() bool { return len(n.Snapshots("/$presence/*")) == 1 })

	g := n.server.instance.Load().Gateway
	_, leaseErr := g.Sources.Lease(context.Background(), entry.Lease{Bridge: "b", Holder: 1})
	if _, err := g.Sources.Ingest(context.Background(), entry.Ingest{Bridge: "b", Holder: 1, To: map[string]entry.Mark{"p": storedMark}}, nil); err != nil {
		n.t.Fatal(leaseErr, err)
	}
}

func checkStore(t *testing.T, n *node) {
	var lines []string
	for _, f := range n.Snapshots("/**") {
		lines = append(lines, f.Subject+" "+string(f.Data)+string(f.DataBase64))
	}
	cursor := strings.Trim(strings.TrimPrefix(lines[2], "/cursor "), `"`)
	if want := []string{"/bytes \xff\x00", "/counted 4", lines[2], `/keyed {"é":1.5}`, "/standard 1"}; !slices.Equal(lines, want) {
		t.Errorf("the snapshots are %q", lines)
	}
	testkit.WantOutline(t, n.visit("/gone", obj{"cursor": cursor}), "subscribed", "recovered /gone 1", "recovered /gone deleted", "synced full")
	testkit.WantOutline(t, n.visit("/counted", obj{"cursor": cursor})[:2], "subscribed", "resync history_trimmed")
	if kept := n.History("/keyed")[0]; kept.ExpiresAt != year2200 || kept.Seq != 2 || !n.Batch(keyedMessage)[0].Duplicate {
		t.Errorf("the keyed message is %+v, or its key is gone", kept)
	}

	n.As(token(t, "bob", grant.Grant{Subscribe: subject.Set{"/keyed"}}, time.Hour)).Publish("/$inbox/root/1", "an answer")

	n.AwaitCounts("c", counts{Pending: 3, Acked: 1, DeadLetters: 1})
	n.wantDeadLetters("c", "1 rejected after 1: no")
	worker := n.Worker("c", nil)
	for i, attempt := range []int{2, 1, 1} {
		worker.Send(verdict("ack", consumed(t, worker, 2+i, attempt), nil))
	}
	testkit.Eventually(t, "the old worker is absent", func() bool { return len(n.Snapshots("/$presence/*")) == 0 })
	if listed := n.Get("/v1/admin/revocations").Raw; !strings.Contains(listed, `"user":"gone"`) {
		t.Errorf("the revocations are %s", listed)
	}
	if r, err := n.server.instance.Load().Gateway.Sources.Lease(t.Context(), entry.Lease{Bridge: "b", Holder: 2}); err != nil || r.Marks["p"] != storedMark {
		t.Errorf("the bridge has %+v: %v", r, err)
	}
}
