package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

func ifSeq(name string, seq uint64) obj {
	return obj{"subject": name, "data": 1, "if_seq": seq}
}

func (n *node) wantConflict(index int, ending string, batch ...obj) {
	n.t.Helper()
	answer := n.Do(http.MethodPost, "/v1/publish", batch)
	wantRefusal(n.t, answer, http.StatusConflict, "conflict", "if_seq")
	wantIndex(n.t, answer.Error, index)
	if !strings.HasSuffix(strings.TrimSpace(answer.Raw), ending+"}}") {
		n.t.Errorf("got %s, want it to end in %s", answer.Raw, ending)
	}
}

func TestPublishWithIfSeqTakesEffectOnlyOnThatValue(t *testing.T) {
	t.Parallel()
	n := startNode(t, withRules(config.Rule{Match: "/a", QoS: "standard", Retained: new(false)}))
	n.wantConflict(0, `"seq":0`, ifSeq("/a", 1))
	n.Batch(ifSeq("/a", 0), obj{"subject": "/a", "data": 2, "qos": "guaranteed", "retained": false})
	n.wantConflict(0, `"seq":1`, ifSeq("/a", 0))
	n.wantConflict(1, `"seq":1`, ifSeq("/b", 0), ifSeq("/a", 2))
	n.wantConflict(1, `"seq":3`, ifSeq("/a", 1), ifSeq("/a", 1))
	if len(n.Snapshots("/b")) > 0 || len(n.History("/**")) != 2 {
		t.Fatal("a part of a failed batch has taken effect")
	}

	n.restart()
	n.Batch(ifSeq("/a", 1), obj{"subject": "/a", "deleted": true, "if_seq": 3}, ifSeq("/a", 0))
	n.Batch(obj{"subject": "/a", "data": "standard", "retained": true})
	n.wantConflict(0, `"index":0`, ifSeq("/a", 0))
	n.wantConflict(0, `"index":0`, ifSeq("/a", 5))

	time.Sleep(time.Until(n.expiring(obj{"subject": "/brief", "data": 1})))
	testkit.Eventually(t, "the value expires", func() bool { return len(n.Snapshots("/brief")) == 0 })
	n.Batch(ifSeq("/brief", 0))
}

func TestRetryOfAConditionalPublishGetsItsFirstAnswer(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	keyed := ifSeq("/a", 0)
	keyed["idempotency_key"] = "k"
	n.Batch(keyed, keyed, ifSeq("/a", 1))
	if got := n.Batch(keyed)[0]; !got.Duplicate || got.Seq != 1 {
		t.Errorf("got %s", got)
	}
}

func TestConflictOnASocketHasTheSeqAndLeavesAnAckUndone(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Define("work", "/job", nil)
	n.Publish("/job", 1)
	worker := n.Worker("work", nil)
	job := worker.Next()
	worker.Send(testkit.Verdict("ack", job, obj{"ref": 1, "publish": []obj{ifSeq("/job", 0)}}))
	if got := worker.Expect("error"); got.Code != "conflict" || got.Seq != 1 || got.Retry || n.Counts("work").Acked != 0 {
		t.Errorf("got %s", got)
	}
}
