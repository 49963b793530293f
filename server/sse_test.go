package server

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// An eventSource reads Server-Sent Events.
type eventSource struct {
	t      testing.TB
	header http.Header
	lines  *bufio.Reader
	lastID string
}

// openEvents opens a stream that is closed with the test. Headers are names and values in turn.
func openEvents(a testkit.API, path string, headers ...string) *eventSource {
	a.T.Helper()
	request, err := http.NewRequest(http.MethodGet, a.URL+path, nil)
	if err != nil {
		a.T.Fatal(err)
	}
	if a.Token != "" {
		request.Header.Set("Authorization", "Bearer "+a.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := testkit.HTTP.Do(request)
	if err != nil {
		a.T.Fatal(err)
	}
	a.T.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		a.T.Fatalf("GET %s: status %d", path, response.StatusCode)
	}
	return &eventSource{t: a.T, header: response.Header, lines: bufio.NewReader(response.Body)}
}

// next returns the frame of the next event, whose id must be the frame's cursor.
func (e *eventSource) next() testkit.Frame {
	e.t.Helper()
	fields := map[string]string{}
	for {
		line, err := e.lines.ReadString('\n')
		if err != nil {
			e.t.Fatalf("read an event: %v", err)
		}
		if line == "\n" && fields["data"] != "" {
			break
		}
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		fields[name] += value
	}
	f, err := testkit.ParseFrame([]byte(fields["data"]))
	if err != nil || f.Cursor != fields["id"] || fields["event"] != "" {
		e.t.Fatalf("got the event %.200q, want an unnamed one whose id is its cursor (%v)", fields, err)
	}
	if f.Cursor != "" {
		e.lastID = f.Cursor
	}
	return f
}

func (e *eventSource) until(op string) (frames []testkit.Frame) {
	e.t.Helper()
	for len(frames) == 0 || frames[len(frames)-1].Op != op {
		frames = append(frames, e.next())
	}
	return frames
}

func (e *eventSource) wantEnd() {
	e.t.Helper()
	if rest, err := io.ReadAll(e.lines); len(rest) > 0 || err != nil {
		e.t.Errorf("got %q and %v, want the end of the stream", rest, err)
	}
}

func TestEventStreamResumesFromItsLastEventID(t *testing.T) {
	n := startNode(t)
	path := "/v1/sse/a/*?cursor=" + n.head() // a browser repeats its first URL
	events := openEvents(n.API, path)
	if h := events.header; h.Get("Content-Type") != "text/event-stream" || h.Get("X-Accel-Buffering") != "no" {
		t.Errorf("headers: %v", h)
	}
	events.until("synced")
	n.Batch(obj{"subject": "/a/x", "data": 1}, obj{"subject": "/a/y", "data": 2, "qos": "standard"})
	testkit.WantOutline(t, []testkit.Frame{events.next(), events.next()}, "update /a/x 1", "update /a/y 2")

	n.stop()
	wantFailure(t, events.next(), "unavailable", "stopping")
	events.wantEnd()
	n.start()
	n.Publish("/a/x", 3)
	testkit.WantOutline(t, openEvents(n.API, path, "Last-Event-ID", events.lastID).until("synced"),
		"subscribed", "recovered /a/x 3", "snapshot /a/y 2", "synced full")
}

func TestEventStreamTakesTheOptionsOfSubscribe(t *testing.T) {
	n := startNode(t)
	n.Batch(obj{"subject": "/b", "data": 1}, obj{"subject": "/a", "data": 2}, obj{"subject": "/a", "data": 3})
	for query, want := range map[string][]string{
		"":                     {"snapshot /a 3", "snapshot /b 1", "synced full"},
		"snapshot=none":        {"synced"},
		"last=2":               {"historical /a 2", "historical /a 3", "snapshot /b 1", "synced full"},
		"last=1&snapshot=none": {"historical /a 3", "synced"},
		"cursor=nonsense":      {"resync unknown_cursor", "snapshot /a 3", "snapshot /b 1", "synced full"},

		"last=2&snapshot=none&cursor=" + n.head(): {"synced"},
	} {
		testkit.WantOutline(t, openEvents(n.API, "/v1/sse/*?"+query).until("synced")[1:], want...)
	}

	conflated := openEvents(n.API, "/v1/sse/*?conflate_ms=10&snapshot=none")
	conflated.until("synced")
	n.Batch(obj{"subject": "/a", "data": 4}, obj{"subject": "/a", "data": 5})
	if testkit.WantOutline(t, conflated.until("message"), "update /a 5"); conflated.lastID != "" {
		t.Errorf("a conflated stream has the id %q", conflated.lastID)
	}
}

func TestQuietEventStreamGetsPingsAndProgress(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Heartbeat = 100 * time.Millisecond })
	events := openEvents(n.API, "/v1/sse/quiet")
	events.until("ping")
	n.Publish("/elsewhere", 1)
	if events.until("progress"); events.lastID != n.head() {
		t.Errorf("the stream stands at %q, want %q", events.lastID, n.head())
	}
}
