//go:build unix

package processtest

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func TestConcurrentPublishesGetOneOrderOnAllNodes(t *testing.T) {
	x, y, z := newCluster(t).three()
	const each = 30
	var answered sync.Map
	var publishers sync.WaitGroup
	for i, n := range []*node{x, y, z, x, y, z} {
		publishers.Go(func() {
			for data := i * each; data < (i+1)*each; data++ {
				answer := <-n.later(http.MethodPost, "/v1/publish/a", data)
				answered.Store(answer.Seq, fmt.Sprint(data))
			}
		})
	}
	publishers.Wait()

	history := wantEqual(x, y, z)
	if len(history) != 6*each {
		t.Fatalf("history has %d messages, want %d", len(history), 6*each)
	}
	for i, f := range history {
		if data, _ := answered.Load(f.Seq); f.Seq != uint64(i+1) || data != string(f.Data) {
			t.Fatalf("message %d is %s, and that seq was the answer to %v", i+1, describe(f), data)
		}
	}
}

func TestKeyTakesEffectOnceWhicheverNodeItIsSentTo(t *testing.T) {
	c := newCluster(t, shortStream)
	x, y, z := c.three()
	keyed := obj{"subject": "/a", "data": 1, "idempotency_key": "k"}
	var racing []<-chan testkit.Answer
	for _, n := range []*node{x, y, z} {
		racing = append(racing, n.later(http.MethodPost, "/v1/publish", keyed))
	}
	firsts := 0
	for _, answers := range racing {
		answer := <-answers
		if len(answer.Results) != 1 || answer.Results[0].Seq != 1 {
			t.Fatalf("status %d: %s", answer.Status, answer.Frame)
		}
		if !answer.Results[0].Duplicate {
			firsts++
		}
	}
	if firsts != 1 {
		t.Errorf("%d answers were not duplicates", firsts)
	}

	c.outrun(x, y, z)
	newcomer := c.join()
	for _, n := range []*node{x, y, z, newcomer} {
		if again := n.Batch(keyed)[0]; !again.Duplicate || again.Seq != 1 {
			t.Errorf("%s answered a repeat with %+v", n.Name, again)
		}
		if answer := n.Do(http.MethodPost, "/v1/publish/a", 2, "Idempotency-Key", "k"); answer.Error == nil || answer.Error.Code != "idempotency_conflict" {
			t.Errorf("%s answered other content with %s", n.Name, answer.Frame)
		}
	}
	wantHistory([]string{"1"}, x, y, z, newcomer)
}

func TestTrimsAndExpiriesAreTheSameOnAllNodes(t *testing.T) {
	x, y, z := newCluster(t, rig.Settings{"subjects": []obj{
		{"match": "/counted", "max_messages": 2},
		{"match": "/aged", "max_age": "100ms"},
		{"match": "/expiring", "snapshot_ttl": "100ms"},
	}}).three()
	before := y.cursor()
	for i := range 4 {
		x.Publish("/counted", i)
	}
	x.Publish("/aged", 4)
	x.Publish("/expiring", 5)
	eventually(t, "the sweeps are done", func() bool { return len(z.History("/aged"))+len(z.Snapshots("/expiring")) == 0 })

	wantHistory([]string{"2", "3", "5", ""}, x, y, z) // one deletion, though three nodes sweep
	for _, n := range []*node{x, y, z} {
		n.wantResume(before, "resync history_trimmed", "snapshot /aged 4", "snapshot /counted 3")
	}
}

func TestBudgetsAndAFullHistoryAreTrimmedAlikeAndOnce(t *testing.T) {
	x, y, z := newCluster(t, rig.Settings{"history.max_bytes": 5100, "budgets": []obj{{"match": "/t/{tenant}/*", "max_bytes": 2000}}}).three()
	sized := func(name string) obj { return obj{"subject": name, "data": strings.Repeat("x", 100-32-2-len(name))} }
	x.Batch(sized("/t/quiet/a"))
	y.Batch(slices.Repeat([]obj{sized("/t/busy/a"), sized("/t/busy/b"), sized("/other")}, 100)...)
	eventually(t, "the sweeps are done", func() bool { return len(z.History("/**")) <= 1+20+30 })

	for _, n := range []*node{x, y, z} {
		for pattern, want := range map[string][2]uint64{"/t/quiet/*": {1, 1}, "/t/busy/*": {20, 272}, "/other": {30, 214}} {
			if left := n.History(pattern); uint64(len(left)) != want[0] || left[0].Seq != want[1] {
				t.Errorf("%s has %v, want %d messages from seq %d", pattern, left, want[0], want[1])
			}
		}
	}
}

func TestMessageOfUnknownFateIsAppliedOnceWithoutAKey(t *testing.T) {
	c := newCluster(t, patient)
	sender, witness := c.join(), c.join()
	const marker = "of unknown fate"
	var sent atomic.Int64
	conn := c.jetStream().Conn()
	_, err := conn.Subscribe(c.name+".journal.*", func(m *nats.Msg) {
		if bytes.Contains(m.Data, []byte(marker)) {
			sent.Add(1)
		}
	})
	must(t, err)
	must(t, conn.Flush())

	sender.DeafenAfter(marker)
	answers := sender.later(http.MethodPost, "/v1/publish/a", marker)
	eventually(t, "the node has sent it again", func() bool { return sent.Load() >= 2 })
	witness.Publish("/a", 2)
	sender.Heal()

	if answer := <-answers; answer.Status != http.StatusOK || answer.Seq != 1 {
		t.Fatalf("status %d: %s", answer.Status, answer.Frame)
	}
	sender.Publish("/a", 3)
	wantHistory([]string{`"` + marker + `"`, "2", "3"}, sender, witness)
}

func TestLargestBatchesPassThroughTheStream(t *testing.T) {
	c := newCluster(t)
	x, y := c.join(), c.join()
	batch := make([]obj, 8)
	for i := range batch {
		batch[i] = obj{"subject": "/large", "data": strings.Repeat("x", 511<<10)}
	}
	// Together they exceed what NATS takes in one message.
	publish := func() <-chan testkit.Answer { return x.later(http.MethodPost, "/v1/publish", batch) }
	for _, answers := range []<-chan testkit.Answer{publish(), publish(), publish()} {
		answer := <-answers
		if answer.Error != nil && answer.Error.Code == "overloaded" { // they also exceed one user's share of the queue, so the last may have waited too long
			answer = <-publish()
		}
		if answer.Status != http.StatusOK {
			t.Fatalf("status %d: %s", answer.Status, answer.Frame)
		}
	}
	if seq := y.Publish("/small", 1); seq != 25 {
		t.Fatalf("the next seq is %d, want 25", seq)
	}
}
