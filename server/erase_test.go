package server

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

func TestErasedSubjectLeavesEveryRouteAndEveryFile(t *testing.T) {
	n := startNode(t)
	user, secret, kept := rand.Text(), rand.Text(), rand.Text()
	name := func(leaf string) string { return "/users/" + user + "/" + leaf }
	n.Define("c", "/users/**", obj{"backoff": anHour})
	n.Define("idle", "/users/**", nil)
	first := n.Publish("/users/bob/profile", kept)
	for _, leaf := range []string{"acked", "dead", "waiting", "flying"} {
		n.Publish(name(leaf), secret)
	}
	worker := n.Worker("c", obj{"max_in_flight": 5})
	n.confirm("ack", worker.Expect("message"), nil)
	acked := worker.Expect("message")
	n.confirm("ack", acked, obj{"reply": secret})
	n.confirm("reject", worker.Expect("message"), obj{"error": secret})
	n.confirm("nack", worker.Expect("message"), obj{"error": secret})
	flying := worker.Expect("message")
	n.Batch(obj{"subject": name("delayed"), "data": secret, "delay_ms": 3_600_000, "supersedes": []string{name("older")}},
		obj{"subject": name("standard"), "data": secret, "qos": "standard", "reply_to": "/$inbox/root/1", "headers": obj{"h": secret}},
		obj{"subject": name("text"), "data": secret, "append": true, "qos": "standard"})
	live := n.Dial()
	cursor := live.Subscribe("/users/*/acked", nil)[0].Cursor
	if len(testkit.FilesWith(n.config.DataDir, secret)) == 0 || len(testkit.FilesWith(n.config.DataDir, user)) == 0 {
		t.Fatal("the search does not find what is there")
	}

	erased := n.Erase("/users/" + user + "/**")
	if erased.State != wire.ErasureRewriting && erased.State != wire.ErasureDone || erased.Messages != 5 || erased.Snapshots != 7 {
		t.Errorf("the answer is %+v", erased)
	}
	testkit.WantOutline(t, []testkit.Frame{live.Next()}, "update "+name("acked")+" deleted")
	if history, snapshots := n.History("/**"), n.Snapshots("/**"); len(history) != 1 || len(snapshots) != 1 || history[0].Seq != first {
		t.Errorf("history has %v, and the snapshots are %v", history, snapshots)
	}
	n.AwaitCounts("c", counts{Acked: 2, Cancelled: 3})
	n.AwaitCounts("idle", counts{Pending: 1, Cancelled: 4})
	n.confirm("ack", flying, obj{"reply": secret})
	if answer := n.Do(http.MethodGet, fmt.Sprint("/v1/deliveries/", acked.Seq), nil); answer.Status != http.StatusGone {
		t.Errorf("its report is %v", answer)
	}
	testkit.WantOutline(t, n.Dial().Subscribe("/users/**", obj{"cursor": cursor[:17] + "0"}),
		"subscribed", fmt.Sprintf("recovered /users/bob/profile %q", kept), "synced full")

	n.AwaitErasure(erased.ID, wire.ErasureDone)
	for what, marker := range map[string]string{"data": secret, "name": user} {
		if files := testkit.FilesWith(n.config.DataDir, marker); len(files) > 0 {
			t.Errorf("the %s is still in %v", what, files)
		}
	}
	n.restart()
	if got := n.Erasure(erased.ID); got.State != wire.ErasureDone || len(testkit.FilesWith(n.config.DataDir, kept)) == 0 {
		t.Errorf("after a restart, the erasure is %+v, or has taken too much", got)
	}
}
