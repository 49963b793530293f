//go:build unix

package processtest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidegate/tidegate/internal/testkit"
)

// wantRecords fails the test unless a topic begins with these records, in any order. Each is key=value.
func (k *kafkaServer) wantRecords(t *testing.T, topic string, want ...string) {
	t.Helper()
	show := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return string(b)
	}
	var got []string
	for _, r := range k.records(t, topic, func(records []*kgo.Record) bool { return len(records) >= len(want) }) {
		got = append(got, show(r.Key)+"="+show(r.Value))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("%s has %.100q, want %q", topic, got, want)
	}
}

func kafkaMessagesBecomeRecords(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(obj{"prefix": "/out"})), k.user(t)
	u.create("lamps", 1)
	u.create("everything", 1)
	start(n)
	n.Define("by-subject", "/out/**", obj{"bridge": obj{"name": "k"}})
	n.Define("by-topic", "/out/**", obj{"bridge": obj{"name": "k", "topic": "everything"}})
	if answer := n.Do(http.MethodPut, testkit.ConsumerPath("bad"), obj{"subject": "/a", "bridge": obj{"name": "k", "topic": "a/b"}}); answer.Status != http.StatusBadRequest {
		t.Errorf("a topic with a slash got status %d", answer.Status)
	}

	n.Batch(obj{"subject": "/out/lamps/hall/50%25", "data": obj{"on": true}}, obj{"subject": "/out/lamps", "data": `text`}, obj{"subject": "/out/lamps/%", "data": ""})
	n.Delete("/out/lamps")
	k.wantRecords(t, "lamps", `hall/50%={"on":true}`, "null=text", "=", "null=null")
	k.wantRecords(t, "everything", `lamps/hall/50%={"on":true}`, "lamps=text", "lamps/=", "lamps=null")

	n.AwaitCounts("by-subject", testkit.Counts{Acked: 4})
	u.remove("lamps")
	u.create("lamps", 1)
	n.Publish("/out/lamps/again", 1)
	k.wantRecords(t, "lamps", "again=1")
}

func kafkaSinkRefusesOnlyBadRecords(t *testing.T, k *kafkaServer) {
	n := newRig(t, nil).alone(k.bridge(nil))
	k.user(t).create("small", 1, kmsg.CreateTopicsRequestTopicConfig{Name: "max.message.bytes", Value: new("2000")})
	start(n)
	n.Define("out", "/*/*", obj{"max_attempts": 1, "bridge": obj{"name": "k"}})

	var large strings.Builder
	for range 200 {
		large.WriteString(rand.Text())
	}
	messages := []obj{{"subject": "/small/large", "data": large.String()}, {"subject": "/no topic/a", "data": 1}, {"subject": "/unknown/a", "data": 1}}
	var want []string
	for i := range 20 {
		messages, want = append(messages, obj{"subject": fmt.Sprint("/small/", i), "data": i}), append(want, fmt.Sprintf("%d=%d", i, i))
	}
	n.Batch(messages...)
	eventually(t, "all are settled", func() bool { c := n.Counts("out"); return c.Acked+c.DeadLetters == len(messages) })
	reasons := map[string]string{"/small/large": "MESSAGE_TOO_LARGE", "/no topic/a": "cannot name", "/unknown/a": "UNKNOWN_TOPIC"}
	for _, dead := range n.DeadLetters("out") {
		if reason := reasons[dead.Message.Subject]; reason == "" || !strings.Contains(dead.Error, reason) {
			t.Fatalf("%s is dead of %q", dead.Message.Subject, dead.Error)
		}
	}
	k.wantRecords(t, "small", want...)
	if n.logged("sink is failing") {
		t.Error("bad records opened the breaker")
	}
}

func kafkaDoesNotLoop(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(nil, "chat")), k.user(t)
	u.create("chat", 1)
	start(n)
	n.Define("out", "/chat", obj{"bridge": obj{"name": "k"}})

	n.Publish("/chat", 1)
	n.AwaitCounts("out", testkit.Counts{Acked: 1})
	u.send("chat", 0, "2")
	n.caughtUp(1, 0)
	n.AwaitCounts("out", testkit.Counts{Acked: 2})
	u.send("chat", 0, "3") // an echo of either would come before it
	n.caughtUp(2, 0)
	n.wantFromKafka("/chat", "1", "2", "3")
	k.wantRecords(t, "chat", "null=1", "null=2", "null=3")
}
