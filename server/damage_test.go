package server

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/testkit"
)

// stoppedWithLog returns a stopped node whose log has the given number of large messages, and that log.
func stoppedWithLog(t *testing.T, messages int) (n *node, file string, content []byte) {
	n = startNode(t)
	for range 12 { // until the memtable has its full size, and so keeps one log
		n.Publish("/filler", strings.Repeat("-", 400<<10))
	}
	var inventory []byte // as it stands while the last message is being written
	for i := range messages {
		inventory = testkit.ReadFile(t, vfs.Default, filepath.Join(n.config.StoreDir(), "INVENTORY"))
		n.Batch(obj{"subject": "/a", "data": strings.Repeat(string(rune('a'+i)), 32<<10), "retained": false})
	}
	crashed := t.TempDir() // a graceful stop would mark the log's end
	if err := os.CopyFS(filepath.Join(crashed, "store"), os.DirFS(n.config.StoreDir())); err != nil {
		t.Fatal(err)
	}
	n.stop()
	n.config.DataDir = crashed
	testkit.WriteFile(t, vfs.Default, filepath.Join(n.config.StoreDir(), "INVENTORY"), inventory)
	logs, _ := filepath.Glob(filepath.Join(n.config.StoreDir(), "*.log"))
	content, err := os.ReadFile(logs[len(logs)-1])
	if err != nil {
		t.Fatal(err)
	}
	return n, logs[len(logs)-1], content
}

func TestTornTailIsTrimmed(t *testing.T) {
	n, file, content := stoppedWithLog(t, 3)
	if err := os.Truncate(file, int64(bytes.Index(content, []byte("cccccccc")))); err != nil {
		t.Fatal(err)
	}
	n.start()
	if kept, seq := len(n.History("/a")), n.Publish("/a", 1); kept != 2 || seq != 12+3 {
		t.Errorf("%d messages are kept, and the next seq is %d", kept, seq)
	}
}

func TestOtherDamageStopsTheStartAndDeletesNothing(t *testing.T) {
	n, file, content := stoppedWithLog(t, 24)
	content[bytes.Index(content, []byte("ssssssss"))] ^= 1 // where Pebble alone would take it for a torn tail
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	before, _ := filepath.Glob(filepath.Join(n.config.StoreDir(), "*"))

	_, err := Open(n.config, slog.New(slog.DiscardHandler))
	if err == nil || !strings.Contains(err.Error(), "is damaged") || !strings.Contains(err.Error(), strings.TrimLeft(strings.TrimSuffix(filepath.Base(file), ".log"), "0")) {
		t.Fatalf("the start came to %v", err)
	}
	after, _ := filepath.Glob(filepath.Join(n.config.StoreDir(), "*"))
	if left, _ := os.ReadFile(file); !bytes.Equal(left, content) || len(after) != len(before) {
		t.Errorf("the files were %v and are %v, or the log has changed", before, after)
	}
}

func TestRepairedStoreServesWhatIsLeftAndResyncsEveryCursor(t *testing.T) {
	n := startNodeOn(t, vfs.NewMem())
	n.Define("c", "/a", nil)
	n.Publish("/a", 1)
	cursor := n.head()
	n.Publish("/a", 2)
	n.restart()
	n.Publish("/a", "lost")
	n.stop()
	for name, content := range testkit.Files(t, n.disk, n.config.StoreDir()) {
		if strings.HasSuffix(name, ".log") && strings.Contains(content, "lost") {
			testkit.Remove.Do(t, n.disk, n.disk.PathJoin(n.config.StoreDir(), name), nil)
		}
	}

	quiet := slog.New(slog.DiscardHandler)
	if _, err := open(n.config, quiet, n.disk); !errors.As(err, new(*history.DamagedError)) {
		t.Fatalf("the start came to %v", err)
	}
	if _, err := (history.Repair{FS: n.disk, Dir: n.config.StoreDir(), Log: quiet, Mend: state.MendConsumers, AcceptLoss: true}).Run(); err != nil {
		t.Fatal(err)
	}
	n.start()
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}), "subscribed", "resync unknown_cursor", "snapshot /a 2", "synced full")
	testkit.WantOutline(t, n.visit("/a", obj{"last": 5}), "subscribed", "historical /a 1", "historical /a 2", "synced full")
	n.Publish("/a", 3)
	worker := n.Worker("c", nil)
	for data := 1; data <= 3; data++ {
		worker.Send(verdict("ack", consumed(t, worker, data, 1), nil))
	}
	n.AwaitCounts("c", counts{Acked: 3})
}

func TestDamageThatIsMetLaterStopsTheServerAndGivesNoShortAnswer(t *testing.T) {
	n := startNode(t)
	for range 50 {
		n.Publish("/a", strings.Repeat("-", 4<<10))
	}
	n.Publish("/a", "needle")
	n.Batch(obj{"subject": "/a", "data": 0, "qos": "standard"})
	n.stop()

	server, err := Open(n.config, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	var harmed string
	for name, content := range testkit.Files(t, vfs.Default, n.config.StoreDir()) {
		if at := strings.Index(content, "needle"); at >= 0 && strings.HasSuffix(name, ".sst") {
			harmed = name
			if err := os.WriteFile(filepath.Join(n.config.StoreDir(), name), []byte(content[:at]+"N"+content[at+1:]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(t.Context()) }()
	n.URL = "http://" + server.Addr().String()
	if answer, err := n.Try(http.MethodGet, "/v1/history/a", nil); err == nil && answer.Status == http.StatusOK {
		t.Fatalf("history was answered, with %d bytes", len(answer.Raw))
	}
	testkit.HTTP.CloseIdleConnections()
	if err := <-served; !errors.As(err, new(*history.DamagedError)) || !strings.Contains(err.Error(), harmed) {
		t.Errorf("with %s harmed, the server ended with %v", harmed, err)
	}
}
