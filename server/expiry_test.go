package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

// expiring publishes messages that expire shortly, and returns when. It tries again with
// more time if the machine is too slow for them to be accepted.
func (n *node) expiring(messages ...obj) time.Time {
	n.t.Helper()
	for life := 100 * time.Millisecond; ; life *= 2 {
		at := time.Now().Add(life)
		for _, m := range messages {
			m["expires_at"] = at.UnixMilli()
		}
		answer := n.Do(http.MethodPost, "/v1/publish", messages)
		if answer.Error == nil {
			return at
		}
		if answer.Error.Code != "expired" {
			n.t.Fatal(answer)
		}
	}
}

func TestExpiredMessageIsRefusedButItsRepeatGetsTheFirstAnswer(t *testing.T) {
	n := startNode(t)
	wantRefusal(t, n.Do(http.MethodPost, fmt.Sprint("/v1/publish/a?expires_at=", time.Now().Unix()+60), "1"), 400, "expired", "milliseconds")
	n.OK(http.MethodPost, "/v1/publish/a?expires_at=2100-01-01T00:00:00Z", "1")
	if got := n.Snapshots("/a"); len(got) != 1 || got[0].ExpiresAt != 4102444800000 {
		t.Errorf("got %v", got)
	}

	keyed := obj{"subject": "/b", "data": 1, "idempotency_key": "k"}
	time.Sleep(time.Until(n.expiring(keyed)))
	if again := n.Batch(keyed)[0]; !again.Duplicate || again.Seq != 2 {
		t.Errorf("the repeat got %+v", again)
	}
}

func TestExpiredMessageIsNeverSent(t *testing.T) {
	n := startNode(t)
	n.Publish("/had-one", 0)
	cursor := n.visit("/**", nil)[0].Cursor
	n.Publish("/had-one", 1)
	time.Sleep(time.Until(n.expiring(obj{"subject": "/had-one", "data": 2}, obj{"subject": "/stop", "data": 3})))
	n.Publish("/z", 4)

	for range 2 { // from the tail, then from the disk
		// The filter of mentioned subjects may claim one too many.
		resumed := slices.DeleteFunc(n.visit("/**", obj{"cursor": cursor}), func(f testkit.Frame) bool { return f.Subject == "/stop" && f.Deleted })
		testkit.WantOutline(t, resumed, "subscribed", "recovered /had-one 1", "recovered /z 4", "snapshot /had-one deleted", "synced full")
		testkit.WantOutline(t, n.visit("/**", nil), "subscribed", "snapshot /z 4", "synced full")
		testkit.WantOutline(t, n.visit("/stop", obj{"last": 5}), "subscribed", "synced full")
		if snapshots, history := n.Snapshots("/**"), n.History("/**"); len(snapshots) != 1 || len(history) != 3 {
			t.Errorf("snapshots %v, history %v", snapshots, history)
		}
		n.restart()
	}
}

func TestUpdateThatExpiresInTheQueueIsRetracted(t *testing.T) {
	n := startNode(t)
	s := n.Dial()
	s.Subscribe("/*", nil)
	for range 8 { // more than the socket takes
		n.Publish("/filler", strings.Repeat("x", 256<<10))
	}
	time.Sleep(time.Until(n.expiring(obj{"subject": "/stop", "data": 1}, obj{"subject": "/event", "data": 2, "retained": false})))
	n.Publish("/z", 3)
	for range 8 {
		s.Next()
	}
	testkit.WantOutline(t, []testkit.Frame{s.Next(), s.Next()}, "snapshot /stop deleted", "update /z 3")
}

func TestExpiredSnapshotIsForgottenUnannounced(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.History.MaxAge = time.Millisecond })
	n.expiring(obj{"subject": "/stop", "data": 1})
	s := n.Dial()
	s.Subscribe("/*", obj{"snapshot": "none"})
	testkit.Eventually(t, "the store has no snapshot", func() bool { return n.storedSnapshots() == 0 })
	n.Publish("/z", 2)
	testkit.WantOutline(t, []testkit.Frame{s.Next()}, "update /z 2")
}

func TestExpiredCommandBecomesADeadLetterWithOrWithoutAWorker(t *testing.T) {
	n := startNode(t)
	n.Define("absent", "/van", obj{"ordered": true})
	n.Publish("/van", 1)
	n.expiring(obj{"subject": "/van", "data": 2})
	n.Publish("/van", 3)
	n.AwaitCounts("absent", counts{Pending: 2, DeadLetters: 1})
	n.wantDeadLetters("absent", "2 expired after 0: ")
	if got := n.OK(http.MethodPost, "/v1/consumers/absent/dead-letters/redrive", nil).Raw; !strings.Contains(got, ":0") {
		t.Errorf("the redrive got %s", got)
	}

	n.Define("later", "/van", obj{"start": "oldest"})
	for _, name := range []string{"absent", "later"} {
		worker := n.Worker(name, nil)
		worker.Send(verdict("ack", consumed(t, worker, 1, 1), nil))
		consumed(t, worker, 3, 1)
		n.AwaitCounts(name, counts{InFlight: 1, Acked: 1, DeadLetters: 1})
	}
}

func (n *node) storedSnapshots() (count int) {
	if err := n.server.instance.Load().Store.Snapshots(func(*message.Message) { count++ }); err != nil {
		n.t.Fatal(err)
	}
	return count
}
