package server

import (
	"crypto/rand"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

func (n *node) awaitHistory(pattern string, count int) {
	n.t.Helper()
	testkit.Eventually(n.t, "history of "+pattern+" is trimmed", func() bool { return len(n.History(pattern)) == count })
}

func TestOldMessagesGoAndTheirSnapshotsStay(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.History.MaxAge = 100 * time.Millisecond })
	cursor := n.head()
	n.publishCount(1, 5000, 1, always("/a"))
	n.awaitHistory("/**", 0)
	n.restart()
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}), "subscribed", "resync history_trimmed", `snapshot /a "5000"`, "synced full")
	if seq := n.Publish("/a", 1); seq != 5001 {
		t.Errorf("after an empty history, seqs went on at %d", seq)
	}
}

func TestByteLimitKeepsExactlyTheNewestThatFit(t *testing.T) {
	const size = len("/a") + len(`"0000000000"`) + 32
	n := startNode(t, withRules(config.Rule{Match: "/n", MaxMessages: 1}),
		func(c *config.Config) { c.History.MaxBytes = config.Bytes(100 * size) })

	// What a count limit has removed takes none of the room.
	n.publishCount(1, 99, 10, always("/a"))
	n.publishCount(1, 1000, 10, always("/n"))
	n.restart()
	n.publishCount(100, 109, 10, always("/a"))
	n.awaitHistory("/**", 100)
	if oldest := n.History("/a")[0]; number(t, oldest) != 11 {
		t.Errorf("the oldest message is %s, want number 11", oldest)
	}
}

func TestRuleAgeTrimsOnlyTheSubjectsThatItGoverns(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/s/kept"}, config.Rule{Match: "/s/*", MaxAge: 50 * time.Millisecond}))
	cursor := n.head()
	for range 2 {
		n.Batch(obj{"subject": "/s/kept", "data": 1}, obj{"subject": "/other", "data": 1}, obj{"subject": "/s/brief", "data": 1})
		n.awaitHistory("/s/brief", 0)
	}
	if kept := n.History("/**"); len(kept) != 4 {
		t.Errorf("history is %v, want the four messages of the other subjects", kept)
	}
	testkit.WantOutline(t, n.visit("/s/kept", obj{"cursor": cursor}), "subscribed", "recovered /s/kept 1", "recovered /s/kept 1", "synced full")
	testkit.WantOutline(t, n.visit("/s/brief", obj{"cursor": cursor}), "subscribed", "resync history_trimmed", "snapshot /s/brief 1", "synced full")
	testkit.WantOutline(t, n.visit("/s/*", obj{"last": 9}),
		"subscribed", "historical /s/kept 1", "historical /s/kept 1", "snapshot /s/brief 1", "synced full")
}

func TestSnapshotsExpireAlsoAfterARestart(t *testing.T) {
	const total = 5000 // more than one sweep's step
	n := startNode(t)
	n.publishCount(1, total, 1, numbered)
	n.config.Subjects = config.Rules{{Match: "/s/00001"}, {Match: "/s/*", SnapshotTTL: time.Millisecond}}
	n.restart()
	testkit.Eventually(t, "the snapshots expire", func() bool { return len(n.Snapshots("/**")) == 1 })

	n.restart()
	if left := n.Snapshots("/**"); len(left) != 1 || left[0].Subject != "/s/00001" {
		t.Errorf("%d snapshots are left, want the one that an earlier rule governs", len(left))
	}
	if history := n.History("/**"); len(history) != 2*total-1 || !history[total].Deleted {
		t.Errorf("history has %d messages, want one deletion for each expiry", len(history))
	}
}

func TestDiskSpaceComesBackOnAQuietServer(t *testing.T) {
	const published = 120 << 20
	for name, retention := range map[string]func(*config.Config){
		"total bytes": func(c *config.Config) { c.History.MaxBytes = config.MiB },
		"subject age": withRules(config.Rule{Match: "/**", MaxAge: time.Millisecond}),
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t)
			noise := make([]byte, 300<<10)
			for range published / len(noise) {
				_, _ = rand.Read(noise)
				n.OK("POST", "/v1/publish/a", noise, "Content-Type", "application/octet-stream")
			}
			n.stop()
			if used := diskUsed(n.config.DataDir); used < published*9/10 {
				t.Fatalf("the store takes %d MiB before the trim, so the test shows nothing", used>>20)
			}

			retention(&n.config)
			n.start()
			// The server rests for ten times as long as a compaction took, so a slow machine needs time.
			for deadline := time.Now().Add(5 * testkit.Patience); diskUsed(n.config.DataDir) >= published/10; time.Sleep(50 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("the store still takes %d MiB", diskUsed(n.config.DataDir)>>20)
				}
			}
		})
	}
}

func diskUsed(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil { // files come and go meanwhile
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

func TestLoweredCountLimitIsWorkedOffInSteps(t *testing.T) {
	n := startNode(t)
	n.publishCount(1, 3000, 1, always("/a"))
	n.config.Subjects = config.Rules{{Match: "/a", MaxMessages: 5}}
	n.restart()
	for _, want := range []int{3000 - 2048, 5} {
		if n.Publish("/a", 0); len(n.History("/a")) != want {
			t.Fatalf("%d messages are left, want %d", len(n.History("/a")), want)
		}
	}
}
