//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestDeviceOfTheDocsCarriesOutEachCommandOnce(t *testing.T) {
	t.Parallel()
	const consumer, commands = "van-07", "/vans/07/commands"
	dir := t.TempDir()
	buildDevice(t, dir)
	_, url := serve(t, dir, "")
	for line := range strings.Lines(deviceBlock(t, "sh")) {
		run(t, dir, line)
	}
	api := testkit.API{T: t, URL: url, Token: strings.TrimSpace(run(t, dir, "tidegate token --admin"))}
	loseAck := make(chan struct{}, 1)
	link := badLink(t, url, loseAck)
	boot := func() *process {
		return start(t, dir, "env TIDEGATE_TOKEN=$(cat token) ./device "+link+" "+consumer)
	}

	// While the device is off, one command expires and another waits.
	for life := 50 * time.Millisecond; ; life *= 2 { // a slow publish is refused as expired
		if life > patience {
			t.Fatal("the server takes no command that expires")
		}
		at := time.Now().Add(life).UnixMilli()
		if api.Do(http.MethodPost, "/v1/publish", testkit.JSON{"subject": commands, "data": "stale", "expires_at": at}).Status == http.StatusOK {
			until(t, "the expiry", func() bool { return time.Now().UnixMilli() > at })
			break
		}
	}
	api.Publish(commands, "unlock")

	// Its ack is lost, and it reconnects.
	loseAck <- struct{}{}
	first := boot()
	api.AwaitCounts(consumer, testkit.Counts{Acked: 1, DeadLetters: 1})
	first.await(&first.stderr, "reconnecting")

	// Another is lost, and it is killed.
	loseAck <- struct{}{}
	api.Publish(commands, "honk")
	until(t, "the loss of the ack", func() bool { return len(loseAck) == 0 })
	first.signal(syscall.SIGKILL)
	first.wait()

	api.Batch(testkit.JSON{"subject": commands, "data": "delayed", "expires_at": farFuture})
	api.Delete(commands)
	api.Publish(commands, "lock")
	second := boot()
	api.AwaitCounts(consumer, testkit.Counts{Acked: 4, DeadLetters: 2})

	// It gives way to another worker.
	api.Worker(consumer, nil)
	second.await(&second.stderr, "replaced")
	second.wait()

	const want = "carrying out \"unlock\"\ncarrying out \"honk\"\ncarrying out \"lock\"\n"
	if got := first.stdout.String() + second.stdout.String(); got != want {
		t.Errorf("the device printed\n%swant\n%s", got, want)
	}
	if dead := api.DeadLetters(consumer); dead[0].Reason != "expired" || dead[1].Error != "it expired on the way" {
		t.Errorf("dead letters: %+v", dead)
	}
}

// deviceBlock returns the first block of code in a language on the device's page.
func deviceBlock(t *testing.T, language string) string {
	t.Helper()
	page, err := os.ReadFile("docs/guides/device.md")
	match := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatalf("no %s block in docs/guides/device.md: %v", language, err)
	}
	return string(match[1])
}

// buildDevice compiles the page's program as dir/device, with this module's version of the library.
func buildDevice(t *testing.T, dir string) {
	t.Helper()
	source := filepath.Join(dir, "main.go")
	if err := os.WriteFile(source, []byte(deviceBlock(t, "go")), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(dir, "device"), source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

const farFuture = json.Number("9000000000000")

// badLink returns the URL of a proxy to the server's WebSocket. For each signal on loseAck, it breaks
// in place of passing on an ack. A message that expires at farFuture arrives as if it had taken that long.
func badLink(t *testing.T, server string, loseAck <-chan struct{}) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, _, err := websocket.Dial(t.Context(), server+"/v1/ws", nil) //nolint:bodyclose // Dial closes it
		if err != nil {
			return
		}
		defer func() { _ = far.CloseNow() }()
		near, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		pass := func(to, from *websocket.Conn) {
			defer func() { _ = to.CloseNow() }()
			for {
				kind, frame, err := from.Read(t.Context())
				if err != nil {
					return
				}
				if bytes.Contains(frame, []byte(`"op":"ack"`)) {
					select {
					case <-loseAck:
						return
					default:
					}
				}
				if to.Write(t.Context(), kind, bytes.ReplaceAll(frame, []byte(farFuture), []byte("1"))) != nil {
					return
				}
			}
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			pass(near, far)
		}()
		pass(far, near)
		<-done
	}))
	t.Cleanup(proxy.Close)
	return "ws" + strings.TrimPrefix(proxy.URL, "http")
}
