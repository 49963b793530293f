//go:build unix

package processtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/model"
)

func TestEachTransferIsBookedOnce(t *testing.T) {
	t.Parallel()
	for _, seed := range testkit.Seeds(1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			x, y, z := newCluster(t).three()
			model.Transfers(t, threeNodes{x, y, z}, seed)
		})
	}
}

func TestConsumersAreTheSameOnAllNodes(t *testing.T) {
	x, y, z := newCluster(t).three()

	x.Define("shared", "/jobs", nil)
	onY, onZ := y.Worker("shared", obj{"max_in_flight": 1}), z.Worker("shared", obj{"max_in_flight": 1})
	x.Batch(obj{"subject": "/jobs", "data": 1}, obj{"subject": "/jobs", "data": 2})
	first, second := onY.Expect("message"), onZ.Expect("message")
	if first.Seq+second.Seq != 3 {
		t.Fatalf("the workers got %s and %s", first, second)
	}
	onZ.Send(testkit.Verdict("ack", first, obj{"ref": 1})) // a receipt is good on any node
	onZ.Expect("ok")
	onZ.Send(testkit.Verdict("reject", second, obj{"ref": 2}))
	onZ.Expect("ok")
	if got := x.Counts("shared"); got != (testkit.Counts{Acked: 1, DeadLetters: 1}) {
		t.Fatalf("the counts are %+v", got)
	}
	onY.Cut()
	var shown struct{ Mark string } // a mark is good on any node too
	testkit.Eventually(t, "the consumer has a mark", func() bool {
		return json.Unmarshal([]byte(y.Get("/v1/consumers/shared").Raw), &shown) == nil && shown.Mark != ""
	})
	x.OK(http.MethodPost, "/v1/consumers/shared/dead-letters/redrive", obj{"mark": shown.Mark})
	if again := onZ.Expect("message"); again.MessageID != second.MessageID {
		t.Errorf("the redrive brought %s in place of %s", again, second)
	}

	y.Define("van", "/commands", obj{"exclusive": true})
	old := x.Worker("van", nil)
	z.Publish("/commands", 1)
	old.Expect("message")
	x.Pause() // so its connection is half open
	if f := y.Worker("van", nil).Expect("message"); f.Attempt != 2 {
		t.Errorf("the new connection got %s", f)
	}
	x.Resume()
	if f := old.Expect("error"); f.Code != "replaced" && f.Code != "unavailable" {
		t.Errorf("the old connection got %s", f)
	}
}
