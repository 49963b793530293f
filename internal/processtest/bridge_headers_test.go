//go:build unix

package processtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	"github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

type headers = map[string]string

const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

var (
	namingSenders = []rig.Settings{{"subjects": []obj{{"match": "/**", "sender": true}}}}
	longestName   = strings.Repeat("n", 255)
)

// sendHeaders publishes a piece of text with headers that some broker must not get, and waits until the consumer out has sent it.
func (n *node) sendHeaders(subject string) {
	n.t.Helper()
	acked := n.Counts("out").Acked
	n.Batch(obj{"subject": subject, "data": "piece", "append": true, "headers": headers{
		"traceparent": traceparent, "Größe": "", longestName: "1", "tidegate-from": "admin", "Tidegate-Echo": "forged", "tidegate-message-id": "forged",
		"CC": "other", "x-delay": "9", "Content-Type": "text/html", "control": "a\x00\n",
	}})
	n.AwaitCounts("out", testkit.Counts{Acked: acked + 1})
}

// wantSentHeaders fails the test unless a broker has got what all get of sendHeaders, and the given ones.
func wantSentHeaders(t *testing.T, got, want headers) {
	t.Helper()
	id, echo := got["tidegate-message-id"], got["tidegate-echo"]
	maps.Copy(want, headers{
		"traceparent": traceparent, "Größe": "", longestName: "1", "tidegate-from": "root", "tidegate-append": "true",
		"tidegate-message-id": id, "tidegate-echo": echo,
	})
	if !maps.Equal(got, want) || !strings.HasPrefix(echo, id+"@") {
		t.Errorf("the broker got the headers\n%q, want\n%q", got, want)
	}
}

// wantReadHeaders fails the test unless a subject's history becomes two messages: that of sendHeaders,
// which no echo follows, and one with these headers and no sender.
func (n *node) wantReadHeaders(subject string, want headers) {
	n.t.Helper()
	eventually(n.t, "the broker's message is stored", func() bool { return len(n.History(subject)) >= 2 })
	var page struct {
		Messages []struct {
			From    string
			Append  bool
			Headers headers
		}
	}
	must(n.t, json.Unmarshal([]byte(n.Get("/v1/history"+subject).Raw), &page))
	if m := page.Messages[1]; len(page.Messages) != 2 || m.From != "" || m.Append || !maps.Equal(m.Headers, want) {
		n.t.Errorf("history has %+v, want the headers %q", page.Messages[1:], want)
	}
}

func kafkaHeadersCrossBothWays(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, namingSenders).alone(k.bridge(nil, "traced")), k.user(t)
	u.create("traced", 1)
	start(n)
	n.Define("out", "/traced", obj{"bridge": obj{"name": "k"}})
	n.sendHeaders("/traced")
	got := headers{}
	for _, h := range k.records(t, "traced", func(records []*kgo.Record) bool { return len(records) > 0 })[0].Headers {
		got[h.Key] += string(h.Value)
	}
	wantSentHeaders(t, got, headers{"CC": "other", "x-delay": "9", "content-type": "text/plain; charset=utf-8", "control": "a\x00\n"})

	record := &kgo.Record{Topic: "traced", Value: []byte("1"), Headers: []kgo.RecordHeader{
		{Key: "twice", Value: []byte("1")}, {Key: "twice", Value: []byte("2")}, {Key: "binary", Value: []byte{0xff}}, {Key: "null"},
		{Key: "tidegate-from", Value: []byte("root")}, {Key: "tidegate-append", Value: []byte("true")},
	}}
	want := headers{"twice": "2", "traceparent": traceparent}
	for i := range 200 {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: fmt.Sprint(i), Value: []byte("x")})
		if i < 62 {
			want[fmt.Sprint(i)] = "x"
		}
	}
	record.Headers = append(record.Headers, kgo.RecordHeader{Key: "traceparent", Value: []byte(traceparent)})
	u.sendRecords(record)
	n.wantReadHeaders("/traced", want)
}

func (r *rabbit) headersCrossBothWays(t *testing.T) {
	c, app := newRig(t, namingSenders), r.client(t)
	app.declare("traced")
	app.declare("traced-tap")
	must(t, app.QueueBind("traced-tap", "#", "traced", false, nil))
	n := r.node(c, "traced")
	n.Define("out", "/k", obj{"bridge": obj{"name": "rabbit", "exchange": "traced"}})
	n.sendHeaders("/k")
	got := headers{}
	for name, value := range app.drain("traced-tap")[0].Headers {
		got[name] = fmt.Sprint(value)
	}
	wantSentHeaders(t, got, headers{"Content-Type": "text/html", "control": "a\x00\n"})

	app.send("traced", "k", amqp091.Publishing{Body: []byte("1"), Headers: amqp091.Table{
		"traceparent": traceparent, "number": int32(7), "flag": true, "text": []byte("é"), "binary": []byte{0xff}, "null": nil,
		"list": []any{"a"}, "table": amqp091.Table{"a": "b"}, "tidegate-from": "root", "x-first-death-queue": "q", "x-request-id": "9",
	}})
	n.wantReadHeaders("/k", headers{"traceparent": traceparent, "number": "7", "flag": "true", "text": "é", "x-request-id": "9"})
}

func mqttHeadersCrossBothWays(n *node, d *mqttDevice) {
	before := len(d.all())
	n.sendHeaders("/plant/traced")
	got := headers{}
	for _, property := range d.await(before + 1)[before].Properties.User {
		got[property.Key] += property.Value
	}
	wantSentHeaders(n.t, got, headers{"CC": "other", "x-delay": "9", "Content-Type": "text/html"})

	d.send(paho.Publish{Topic: "traced", QoS: 1, Payload: []byte("1"), Properties: &paho.PublishProperties{User: paho.UserProperties{
		{Key: "twice", Value: "1"}, {Key: "traceparent", Value: traceparent}, {Key: "twice", Value: "2"}, {Key: "tidegate-from", Value: "root"},
		{Key: "huge", Value: strings.Repeat("x", 9000)},
	}}})
	n.wantReadHeaders("/plant/traced", headers{"twice": "2", "traceparent": traceparent})
}
