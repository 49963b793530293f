//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestDeviceOfTheDocsCarriesOutEachCommandOnce(t *testing.T) {
	t.Parallel()
	const consumer, commands = "dev-7", "/fleet/van/7/do"
	dir := t.TempDir()
	installDevice(t, dir)
	_, url := serve(t, dir, "--config tidegate.yaml")
	run(t, dir, deviceBlock(t, `(?m)^(tidegate token .*)`))
	api := testkit.API{T: t, URL: url, Token: strings.TrimSpace(run(t, dir, "tidegate token --admin"))}
	loseAck := make(chan struct{}, 1)
	link := badLink(t, url, loseAck)
	boot := func() *process { return start(t, dir, "node device.mjs "+link+" 7") }

	// Its first connection makes its queue.
	first := boot()
	until(t, "the queue", func() bool { return api.Do(http.MethodGet, "/v1/consumers/"+consumer, nil).Status == http.StatusOK })
	first.signal(syscall.SIGKILL)
	first.wait()
	until(t, "the worker's end", func() bool { return strings.Contains(api.Get("/v1/consumers/"+consumer).Raw, `"workers":0`) })

	// While the device is off, one command expires, one is superseded, and another waits.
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
	api.Publish("/fleet/van/7/drive", "north")
	api.Batch(testkit.JSON{"subject": commands, "data": "unlock", "supersedes": []string{"/fleet/van/*/drive"}})

	// Its ack is lost, and it reconnects.
	loseAck <- struct{}{}
	second := boot()
	api.AwaitCounts(consumer, testkit.Counts{Acked: 1, DeadLetters: 1, Cancelled: 1})

	// Another is lost, and it is killed. The reply outlives that.
	loseAck <- struct{}{}
	honk := records(t, run(t, dir, "tidegate pub "+commands+" honk"))[0].Seq
	until(t, "the loss of the ack", func() bool { return len(loseAck) == 0 })
	second.signal(syscall.SIGKILL)
	second.wait()

	api.Batch(testkit.JSON{"subject": commands, "data": "delayed", "expires_at": farFuture})
	api.Delete(commands)
	api.Publish(commands, "lock")
	third := boot()
	api.AwaitCounts(consumer, testkit.Counts{Acked: 4, DeadLetters: 2, Cancelled: 1})
	if report := run(t, dir, "tidegate deliveries "+strconv.Itoa(honk)); !strings.Contains(report, `"reply":{"km":12.5}`) {
		t.Errorf("the report is %s", report)
	}

	// It gives way to another worker.
	other := api.Worker(consumer, nil)
	third.await(&third.stderr, "replaced")
	if state := third.wait(); state.ExitCode() != 1 {
		t.Errorf("the replaced device ended with %v", state)
	}
	other.Cut()
	if dead := api.DeadLetters(consumer); dead[0].Reason != "expired" || !strings.Contains(dead[1].Error, "expired before") {
		t.Errorf("dead letters: %+v", dead)
	}

	// It stays away for longer than its commands wait, and is told.
	until(t, "the worker's end", func() bool { return strings.Contains(api.Get("/v1/consumers/"+consumer).Raw, `"workers":0`) })
	run(t, dir, "tidegate consumer put "+consumer+" '/fleet/van/7/**' '/fleet/all/**' --max-age 1ms")
	api.Publish(commands, "wash")
	api.AwaitCounts(consumer, testkit.Counts{Acked: 4, DeadLetters: 2, Cancelled: 1, Dropped: 1})
	last := boot()
	last.await(&last.stdout, "\n")

	const want = `carrying out /fleet/van/7/do "unlock"
carrying out /fleet/van/7/do "honk"
carrying out /fleet/van/7/do "lock"
missed 1 while away
`
	if got := second.stdout.String() + third.stdout.String() + last.stdout.String(); got != want {
		t.Errorf("the device printed\n%swant\n%s", got, want)
	}
}

// deviceBlock returns the first group of the first match on the device's page.
func deviceBlock(t *testing.T, pattern string) string {
	t.Helper()
	page, err := os.ReadFile("docs/guides/device.md")
	match := regexp.MustCompile(pattern).FindSubmatch(page)
	if match == nil {
		t.Fatalf("no %s in docs/guides/device.md: %v", pattern, err)
	}
	return string(match[1])
}

// installDevice saves the page's files in dir, with this checkout's SDK.
func installDevice(t *testing.T, dir string) {
	t.Helper()
	modules, err := filepath.Abs("node_modules")
	_, missing := os.Stat(modules)
	if err := errors.Join(err, missing,
		os.Symlink(modules, filepath.Join(dir, "node_modules")),
		os.WriteFile(filepath.Join(dir, "tidegate.yaml"), []byte(deviceBlock(t, "(?s)```yaml\n(.*?)```")), 0o600),
		os.WriteFile(filepath.Join(dir, "device.mjs"), []byte(deviceBlock(t, "(?s)```js\n(.*?)```")), 0o600),
	); err != nil {
		t.Fatalf("%v; the test needs Node.js and npm ci", err)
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
