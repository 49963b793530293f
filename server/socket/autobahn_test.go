package socket

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/wsframe"
)

// autobahnCases leaves out section 6, since a request with invalid UTF-8 is answered with an error and its connection stays open.
const autobahnCases = "1.* 2.* 3.* 4.* 5.* 7.* 9.* 10.* 12.* 13.*"

// TestAutobahn is run by "make autobahn".
func TestAutobahn(t *testing.T) {
	wstest := os.Getenv("WSTEST")
	if wstest == "" {
		t.Skip("WSTEST does not name the suite's program")
	}
	s := startSite(t, false, func(c *config.Config) {
		c.Limits.BatchBytes = 16 << 20 // the suite's largest message
		c.Heartbeat = time.Hour        // whose text frame would be taken for an echo
	})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c := upgrade(s.host, w, r, testkit.Must(s.host.Verifier.Verify("")), netip.Addr{}); c != nil && c.register(s.group) {
			go c.echo()
		}
	}))
	defer web.Close()

	dir := t.ArtifactDir()
	spec := testkit.Must(json.Marshal(map[string]any{
		"outdir":  dir,
		"servers": []any{map[string]string{"agent": "tidegate", "url": "ws://" + web.Listener.Addr().String()}},
		"cases":   strings.Fields(cmp.Or(os.Getenv("CASES"), autobahnCases)),
	}))
	if err := os.WriteFile(filepath.Join(dir, "spec.json"), spec, 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), wstest, "-m", "fuzzingclient", "-s", filepath.Join(dir, "spec.json")).CombinedOutput(); err != nil {
		t.Fatalf("wstest: %v\n%s", err, output)
	}

	var index map[string]map[string]struct{ Behavior, BehaviorClose string }
	if err := json.Unmarshal(testkit.Must(os.ReadFile(filepath.Join(dir, "index.json"))), &index); err != nil || len(index["tidegate"]) == 0 {
		t.Fatalf("the report has no cases: %v", err)
	}
	byOutcome := make(map[string][]string)
	for name, c := range index["tidegate"] {
		outcome := c.Behavior + ", closing " + c.BehaviorClose
		byOutcome[outcome] = append(byOutcome[outcome], name)
	}
	for _, outcome := range slices.Sorted(maps.Keys(byOutcome)) {
		cases := slices.Sorted(slices.Values(byOutcome[outcome]))
		switch outcome {
		case "OK, closing OK":
			t.Logf("%s: %d", outcome, len(cases))
		case "INFORMATIONAL, closing INFORMATIONAL", "UNIMPLEMENTED, closing OK": // the second is an offer that was declined
			t.Logf("%s: %d %v", outcome, len(cases), cases)
		default:
			t.Errorf("%s: %d %v", outcome, len(cases), cases)
		}
	}
}

// echo is [conn.ReadLoop] with each message sent back, in place of being run.
func (c *conn) echo() {
	defer c.finishReading()
	for {
		c.Requests.AwaitRoom()
		m, err := c.reader.receive()
		if errors.Is(err, wsframe.ErrIdle) {
			time.Sleep(100 * time.Microsecond) // a parked reader would wake in ReadLoop
			continue
		}
		if err != nil {
			return
		}
		frame := textFrames{}.AppendFrame(nil, m.text, nil, nil)
		if c.reader.deflate {
			frame = deflateCodec.Packer.Pack(frame[:0], frame)
		}
		if m.binary {
			frame[0] = frame[0]&^wsframe.OpBits | wsframe.Binary
		}
		c.Outbox.Reply(frame)
		m.share.Release()
	}
}
