package server

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// stoppedWithLog returns a stopped node whose log has the given number of large messages, and that log.
func stoppedWithLog(t *testing.T, messages int) (n *node, file string, content []byte) {
	n = startNode(t)
	for range 12 { // until the memtable has its full size, and so keeps one log
		n.Publish("/filler", strings.Repeat("-", 400<<10))
	}
	for i := range messages {
		n.Batch(obj{"subject": "/a", "data": strings.Repeat(string(rune('a'+i)), 32<<10), "retained": false})
	}
	crashed := t.TempDir() // a graceful stop would mark the log's end
	if err := os.CopyFS(filepath.Join(crashed, "store"), os.DirFS(n.config.StoreDir())); err != nil {
		t.Fatal(err)
	}
	n.stop()
	n.config.DataDir = crashed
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
