package server

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/testkit"
)

func withLimits(change func(*config.Limits)) func(*config.Config) {
	return func(c *config.Config) { change(&c.Limits) }
}

func wantTurnedAway(t *testing.T, s *testkit.Socket, setting string) {
	t.Helper()
	if code, frames := s.Closed(); code != 1013 || !strings.Contains(frames[len(frames)-1].Message, setting) {
		t.Fatalf("closed with %d after %.1000s, want 1013 for %s", code, fmt.Sprint(frames), setting)
	}
}

func TestConnectionsAreLimitedAndPublishingGoesOn(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.Connections, l.UserConnections, l.UnauthenticatedConnections = 3, 1, 1 }))
	alice := n.user("alice")
	first := visitor(alice)
	wantTurnedAway(t, alice.Dial(), "limits.user_connections")
	wantRefusal(t, alice.Do(http.MethodGet, "/v1/sse/a", nil), 429, "rate_limited", "limits.user_connections")

	waiting := n.As("").Dial()
	waiting.Send(obj{"op": "ping"})
	waiting.Expect("pong")
	wantTurnedAway(t, n.As("").Dial(), "limits.unauthenticated_connections")
	visitor(n.user("bob"))
	wantTurnedAway(t, n.user("carol").Dial(), "limits.connections")
	n.Publish("/a", 1)
	first.Expect("message")

	waiting.Send(obj{"op": "connect", "token": alice.Token})
	wantTurnedAway(t, waiting, "limits.user_connections")
	first.Cut()
	testkit.Eventually(t, "their registrations are gone", func() bool { return len(n.connections("")) == 1 })
	visitor(alice)
}

func TestRatesAreForEachUser(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.PublishRate, l.SubscribeRate = 1, 1 }))
	alice := n.user("alice")
	alice.Batch(slices.Repeat([]obj{{"subject": "/a", "data": 1}}, 1000)...) // which she has to wait off
	answer := alice.Do(http.MethodPost, "/v1/publish/a", 2)
	if wantRefusal(t, answer, 429, "rate_limited", "limits.publish_rate"); answer.Header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	s := alice.Dial()
	s.Send(obj{"op": "publish", "ref": 1, "subject": "/a", "data": 2})
	if f := s.Next(); f.Code != "rate_limited" || !f.Retry {
		t.Errorf("got %s", f)
	}
	if seq := n.user("bob").Publish("/a", 3); seq != 1001 {
		t.Errorf("bob's seq is %d", seq)
	}

	id := 0
	testkit.Eventually(t, "a subscribe is refused", func() bool {
		id++
		s.Send(obj{"op": "subscribe", "id": id, "subject": "/b"})
		f := s.Next()
		return strings.Contains(f.Message, "limits.subscribe_rate") || s.Expect("synced").Op == ""
	})
	testkit.Eventually(t, "a read is refused", func() bool { return n.reads(alice.Token, "/b") == 429 })
	testkit.Eventually(t, "she may read again", func() bool { return n.reads(alice.Token, "/b") == 200 })
}

func TestPatternsAndDepthAreLimited(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.Patterns, l.JSONDepth = 3, 2 }))
	n.OK(http.MethodPost, "/v1/publish/z", `[[1]]`)
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/z", `[[[1]]]`), 400, "bad_request", "limits.json_depth")

	s, two := n.Dial(), []string{"/a", "/b"}
	for _, frame := range []obj{{"op": "subscribe", "id": 1, "subjects": two}, {"op": "subscribe", "id": 2, "subjects": two}} {
		s.Send(frame)
	}
	testkit.Eventually(t, "the second is refused", func() bool { return strings.Contains(s.Next().Message, "limits.patterns") })
	s.Send(obj{"op": "unsubscribe", "id": 1})
	s.Until("unsubscribed")
	s.Send(obj{"op": "subscribe", "id": 2, "subjects": two})
	s.Expect("subscribed")
}

// begin sends the start of a request, and leaves the connection open.
func (n *node) begin(start string) net.Conn {
	n.t.Helper()
	c, err := net.Dial("tcp", n.server.Addr().String())
	if err == nil {
		n.t.Cleanup(func() { c.Close() })
		_, err = io.WriteString(c, start)
	}
	if err := errors.Join(err, c.SetReadDeadline(time.Now().Add(testkit.Patience))); err != nil {
		n.t.Fatal(err)
	}
	return c
}

func (n *node) publishHead(size int) string {
	return fmt.Sprintf("POST /v1/publish/a HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", n.Token, size)
}

func TestSlowHeadersAndBodiesAreCutOff(t *testing.T) {
	t.Parallel()
	n := startNode(t, withLimits(func(l *config.Limits) { l.HeaderTimeout, l.BodyTimeout = 500*time.Millisecond, time.Second }))
	silent, slow := n.begin(""), n.begin(n.publishHead(10)+"1")
	if _, err := io.ReadAll(silent); err != nil {
		t.Errorf("the silent one: %v", err)
	}
	if answer, _ := io.ReadAll(slow); !strings.Contains(string(answer), "limits.body_timeout") {
		t.Errorf("the slow one got %q", answer)
	}
}

func TestPublishesInFlightAreBoundedAndTheNodeRecovers(t *testing.T) {
	const batch = 256 << 10
	n := startNode(t, withLimits(func(l *config.Limits) { l.MessageBytes, l.BatchBytes, l.InboundBytes = batch, batch, 2*batch }))
	large, s := strings.Repeat("x", batch*3/4), n.Dial()
	var hog net.Conn
	testkit.Eventually(t, "a publish is shed", func() bool {
		if hog == nil {
			hog = n.begin(n.publishHead(batch) + large)
		}
		s.Send(`{"op":"publish","ref":1,"subject":"/a","data":"` + large + `"}`)
		f := s.Next()
		if f.Op == "published" && f.Seq%20 == 0 { // the hog may have been the one that was shed
			hog.Close()
			hog = nil
		}
		return f.Code == "overloaded" && f.Ref == 1
	})
	s.Send(obj{"op": "ping"})
	s.Expect("pong")
	hog.Close()
	testkit.Eventually(t, "there is room again", func() bool { return n.Do(http.MethodPost, "/v1/publish/a", large).Status == 200 })
}

func (n *node) hasWaitingWrite() bool {
	return strings.Contains(n.Get("/metrics").Raw, "\ntidegate_waiting_writes 1\n")
}

func TestLongestStuckReaderGoesWhenTheyHoldTooMuch(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.OutboundBytes = config.KiB }))
	first, second := n.Dial(), n.Dial()
	first.Subscribe("/first", nil)
	second.Subscribe("/second", nil)
	large := strings.Repeat("x", 400<<10)
	n.Publish("/first", large)
	testkit.Eventually(t, "the first is stuck", n.hasWaitingWrite)
	n.Publish("/second", large)
	second.Expect("message")
	if code, frames := first.Closed(); code != 1013 && code != -1 { // it has two seconds to read that
		t.Errorf("closed with %d after %d frames", code, len(frames))
	}
	n.Publish("/second", 1)
	second.Expect("message")
}

func TestFullSnapshotMemoryRefusesNewSubjectsAndEvictsNone(t *testing.T) {
	n := startNode(t, withTail(config.KiB), withLimits(func(l *config.Limits) { l.SnapshotBytes = 8 * config.KiB }))
	taken := 0
	for taken < 100 && n.Do(http.MethodPost, fmt.Sprint("/v1/publish/s/", taken), 1).Status == 200 {
		taken++
	}
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/new", 1), 503, "storage_full", "limits.snapshot_bytes")
	n.Publish("/s/0", strings.Repeat("x", 4000))
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/s/1", strings.Repeat("1", 4000)), 503, "storage_full", "limits.snapshot_bytes")
	n.restart()
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/new", 1), 503, "storage_full", "limits.snapshot_bytes")
	if got := len(n.Snapshots("/**")); got != taken {
		t.Errorf("%d of %d snapshots are left", got, taken)
	}

	for i := range 3 {
		n.Delete(fmt.Sprint("/s/", i))
	}
	n.Batch(obj{"subject": "/event", "data": strings.Repeat("x", 1000), "qos": "standard", "retained": false})
	n.Publish("/new", 1)
}

// A smallDisk reports whatever free space a test sets, and more once the reserve is gone.
type smallDisk struct {
	vfs.FS
	free atomic.Int64
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: uint64(d.free.Load())}, nil
}

func (d *smallDisk) hasReserve() bool {
	_, err := d.Stat("/data/reserve")
	return err == nil
}

func TestFullDiskRefusesPublishesWhileReadsAndAcksGoOn(t *testing.T) {
	disk := &smallDisk{FS: vfs.NewMem()}
	disk.free.Store(1 << 30)
	n := startNodeOn(t, disk)
	n.Define("c", "/a", nil)
	n.Publish("/a", 1)
	testkit.Eventually(t, "there is a reserve", disk.hasReserve)

	disk.free.Store(100 << 20)
	testkit.Eventually(t, "publishes are refused", func() bool { return n.Do(http.MethodPost, "/v1/publish/b", 1).Status == 503 })
	n.stop()
	disk.free.Store(0)
	n.start()
	if disk.hasReserve() {
		t.Error("the reserve was kept")
	}
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a", 2), 503, "storage_full", "limits.free_disk_bytes")
	if answer := n.confirm("ack", consumed(t, n.Worker("c", nil), 1, 1), nil); answer.Op != "ok" || len(n.History("/a")) != 1 {
		t.Errorf("the ack got %s", answer)
	}

	disk.free.Store(1 << 30)
	testkit.Eventually(t, "publishes are taken", func() bool { return n.Do(http.MethodPost, "/v1/publish/b", 1).Status == 200 && disk.hasReserve() })
}

func TestStuckHTTPReadersCountTooAndAreCutOff(t *testing.T) {
	t.Parallel()
	n := startNode(t, func(c *config.Config) {
		c.Limits.OutboundBytes, c.Limits.BodyTimeout, c.Heartbeat = config.KiB, time.Hour, time.Hour
	})
	for i := range 4 {
		n.Publish(fmt.Sprint("/a/", i), strings.Repeat("x", 400<<10))
	}
	for _, route := range []string{"history", "sse"} {
		stuck := n.begin("GET /v1/" + route + "/a/* HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer " + n.Token + "\r\n\r\n")
		testkit.Eventually(t, "it is stuck", n.hasWaitingWrite)
		testkit.Eventually(t, "the server has cut it off", func() bool {
			n.Snapshots("/a/0") // a later write, which takes the budget
			_, err := io.WriteString(stuck, "\r\n")
			return err != nil
		})
	}
}

// frameStart begins a masked text frame of the given size.
func frameStart(size uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte{0x81, 0xff}, size)) + "\x00\x00\x00\x00"
}

func TestUnfinishedFramesStopNoPublisherAndAreCutOff(t *testing.T) {
	t.Parallel()
	const batch = 256 << 10
	n := startNode(t, withLimits(func(l *config.Limits) {
		l.MessageBytes, l.BatchBytes, l.InboundBytes, l.BodyTimeout = batch, batch, 2*batch, 2*time.Second
	}), func(c *config.Config) { c.Heartbeat = 500 * time.Millisecond })
	upgrade := "GET /v1/ws HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n" +
		"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nAuthorization: Bearer " + token(t, "nobody", grant.Grant{}, time.Hour) + "\r\n\r\n"
	var hogs []net.Conn
	for range 8 {
		hogs = append(hogs, n.begin(upgrade+frameStart(batch)+strings.Repeat(" ", batch*3/4)))
	}
	testkit.Eventually(t, "they are cut off", func() bool {
		n.Publish("/a", strings.Repeat("x", batch/2))
		hogs = slices.DeleteFunc(hogs, func(c net.Conn) bool {
			_, err := io.WriteString(c, " ") // a sign of life
			return err != nil
		})
		return len(hogs) == 0
	})
}

func TestSubjectsThatOnlyHistoryHasCountToo(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.SnapshotBytes = 8 * config.KiB }))
	stranger, taken := n.As(token(t, "nobody", grant.Grant{}, time.Hour)), 0
	for taken < 100 && stranger.Do(http.MethodPost, fmt.Sprint("/v1/publish/$inbox/a/", taken), 1).Status == 200 {
		taken++
	}
	if n.Publish("/$inbox/a/0", 1); taken == 100 {
		t.Error("none was refused")
	}
}
