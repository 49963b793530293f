//go:build unix

package processtest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// RabbitMQ is slow to start, so the tests share one. Those that harm it have it to themselves.
func TestAMQP(t *testing.T) {
	r := startRabbit(newRig(t, nil))
	for _, group := range []map[string]func(*testing.T){
		{
			"routing keys become subjects":           r.routingKeysBecomeSubjects,
			"bad messages block nothing":             r.badMessagesBlockNothing,
			"a missing queue is named and retried":   r.missingQueueIsNamedAndRetried,
			"a stream is refused by name":            r.streamIsRefusedByName,
			"an expiration is kept":                  r.expirationIsKept,
			"a full store leaves messages in queues": r.fullStoreLeavesMessagesInQueues,
			"a full store spends no deliveries":      r.fullStoreSpendsNoDeliveries,
			"room in parts spends no deliveries":     r.roomThatComesInPartsSpendsNoDeliveries,
			"nodes that cannot store leave a queue":  r.nodesThatCannotStoreLeaveTheQueueToAnother,
			"a sink sends what the message says":     r.sinkSendsWhatTheMessageSays,
			"refused messages become dead letters":   r.refusedMessagesBecomeDeadLetters,
			"a full queue is tried again":            r.fullQueueIsTriedAgain,
			"a source and a sink do not loop":        r.sourceAndSinkDoNotLoop,
			"headers cross both ways":                r.headersCrossBothWays,
			"credentials work and are never shown":   r.credentialsWorkAndAreNeverShown,
			"a killed node loses nothing":            r.killedNodeLosesNothing,
			"another node takes over":                r.anotherNodeTakesOver,
		},
		{"a refused sink keeps its backlog": r.refusedSinkKeepsItsBacklog},
		{"a blocking broker costs no attempt": r.blockingBrokerCostsNoAttempt},
		{"a long outage spends no timeouts": r.longOutageSpendsNoTimeouts},
		{"a killed broker loses nothing": r.killedBrokerLosesNothing},
	} {
		t.Run("group", func(t *testing.T) {
			for name, test := range group {
				t.Run(name, test)
			}
		})
	}
}

// node returns a running node whose bridge is connected to the queues, if there are any.
func (r *rabbit) node(c *cluster, queues ...string) *node {
	c.t.Helper()
	n := c.alone(r.bridge(obj{"read": queues}))
	start(n)
	if len(queues) > 0 {
		n.awaitBridge("rabbit", "is connected", connected)
	}
	return n
}

// awaitAMQPHistory waits for so many messages, and returns the subject and data of all that are there.
func awaitAMQPHistory(n *node, pattern string, count int) (lines []string) {
	n.t.Helper()
	eventually(n.t, fmt.Sprint(count, " messages are on ", pattern), func() bool {
		lines = nil
		for _, f := range n.History(pattern) {
			lines = append(lines, fmt.Sprintf("%s %s%x", f.Subject, f.Data, f.DataBase64))
		}
		return len(lines) >= count
	})
	return lines
}

func wantAMQPLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%.200q\nwant\n%q", got, want)
	}
}

func (r *rabbit) routingKeysBecomeSubjects(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	app.declare("odd")
	_, err := app.QueueDeclare("second", true, false, false, false, amqp091.Table{"x-queue-type": "quorum"})
	must(t, err)
	nobody, err := rig.FreeAddr()
	must(t, err)
	n := c.alone(r.bridge(obj{"read": []string{"odd", "second"}, "prefix": "/in", "servers": []string{nobody, r.Addr}}))
	start(n)

	keys := []string{"eu.paris", "", ".a..b.", "a/b.*.50%", "$x.#.é \n", "\xff"}
	for i, body := range []string{`{"a": 1}`, "text", "\x00\x01", "", "1", "2"} {
		app.send("odd", keys[i], amqpMessage("", body))
	}
	awaitAMQPHistory(n, "/in/**", len(keys))
	app.send("", "second", amqpMessage("", "3"))
	wantAMQPLines(t, awaitAMQPHistory(n, "/in/**", len(keys)+1),
		`/in/eu/paris {"a":1}`, `/in/% "text"`, `/in/%/a/%/b/% 0001`, `/in/a%2Fb/%2A/50%25 ""`, `/in/%24x/#/é %0A 1`, `/in/%FF 2`, `/in/second 3`)

	app.declare("back")
	n.Define("back", "/in/**", obj{"start": "oldest", "max_in_flight": 1, "bridge": obj{"name": "rabbit", "exchange": "back"}})
	n.AwaitCounts("back", testkit.Counts{Acked: len(keys) + 1})
	var back []string
	for _, d := range app.drain("back") {
		back = append(back, d.RoutingKey)
	}
	wantAMQPLines(t, back, append(keys, "second")...)

	n.stop()
	r.awaitAllAcknowledged(t, "odd", "second")
}

// awaitAllAcknowledged is for queues whose reader has stopped, so that they have got back what it held.
func (r *rabbit) awaitAllAcknowledged(t *testing.T, queues ...string) {
	t.Helper()
	app := r.client(t)
	for _, queue := range queues {
		eventually(t, queue+" has no reader", func() bool { return app.state(queue).Consumers == 0 })
		if left := app.state(queue).Messages; left != 0 {
			t.Errorf("%d messages of %s were not acknowledged", left, queue)
		}
	}
}

func (r *rabbit) badMessagesBlockNothing(t *testing.T) {
	c, app := newRig(t, []rig.Settings{{"limits.message_bytes": "16KiB"}}), r.client(t)
	app.declare("bad")
	app.send("bad", "k", amqpMessage("a", "1"), amqpMessage("a", "1"), amqpMessage("a", "2"),
		amqpMessage("b", strings.Repeat("x", 20<<10)), amqpMessage("\xff"+strings.Repeat("c", 254), "3"), amqpMessage("", "4"), amqpMessage("", "4"))
	n := r.node(c, "bad")

	wantAMQPLines(t, awaitAMQPHistory(n, "/k", 4), "/k 1", "/k 3", "/k 4", "/k 4")
	notes := awaitAMQPHistory(n, "/$bridges/rabbit/skipped", 2)
	if len(notes) != 2 || !strings.Contains(notes[0], "other content") || !strings.Contains(notes[1], `"size":20480`) || !strings.Contains(notes[1], `"origin":"bad/k"`) {
		t.Errorf("the notes are %.400q", notes)
	}
	n.stop()
	r.awaitAllAcknowledged(t, "bad")
}

func (r *rabbit) missingQueueIsNamedAndRetried(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	n := c.alone(r.bridge(obj{"read": []string{"fickle"}}))
	start(n)
	for i := range 2 {
		n.awaitBridge("rabbit", "names the queue", func(s bridgeState) bool { return s.State == "failing" && strings.Contains(s.Error, `"fickle"`) })
		app.declare("fickle")
		app.send("fickle", "k", amqpMessage("", "1"))
		awaitAMQPHistory(n, "/k", i+1)
		n.awaitBridge("rabbit", "is connected", connected)
		_, err := app.QueueDelete("fickle", false, false, false)
		must(t, err)
	}
}

func (r *rabbit) streamIsRefusedByName(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	app.declare("beside")
	_, err := app.QueueDeclare("log", true, false, false, false, amqp091.Table{"x-queue-type": "stream"})
	must(t, err)
	app.send("beside", "k", amqpMessage("", "1"))
	n := c.alone(r.bridge(obj{"read": []string{"beside", "log"}}))
	start(n)
	n.awaitBridge("rabbit", "names the stream", func(s bridgeState) bool {
		return s.State == "failing" && strings.Contains(s.Error, `"log": it is a RabbitMQ stream`)
	})
	n.stop()
	if n.logged("a bridge reads its source") {
		t.Error("the bridge has shown as connected")
	}
	if left := app.drain("beside"); len(left) != 1 || left[0].Redelivered {
		t.Errorf("the other queue has %+v", left)
	}
}

func (r *rabbit) expirationIsKept(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	app.declare("mortal")
	n := r.node(c, "mortal")
	sent := time.Now()
	app.send("mortal", "k", amqp091.Publishing{Body: []byte("1"), Expiration: "3600000"}, amqpMessage("", "2"))
	awaitAMQPHistory(n, "/k", 2)
	history := n.History("/k")
	wantExpiry(t, history[0], sent, time.Hour)
	if history[1].ExpiresAt != 0 {
		t.Errorf("a message without an expiration expires at %d", history[1].ExpiresAt)
	}
}

func (r *rabbit) sinkSendsWhatTheMessageSays(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	app.declare("plain")
	n := r.node(c)
	n.Define("out", "/out/**", obj{"max_in_flight": 1, "bridge": obj{"name": "rabbit", "topic": "plain"}})
	n.Batch(
		obj{"subject": "/out/a", "data": obj{"a": 1}, "expires_at": time.Now().Add(time.Hour).UnixMilli()},
		obj{"subject": "/out/b", "data": "text", "expires_at": time.Now().AddDate(20, 0, 0).UnixMilli()},
		obj{"subject": "/out/c", "data_base64": "AAE="},
	)
	n.AwaitCounts("out", testkit.Counts{Acked: 3})

	var got []string
	for i, d := range app.drain("plain") {
		got = append(got, d.ContentType+" "+string(d.Body))
		if d.DeliveryMode != amqp091.Persistent || d.MessageId == "" || d.Headers["tidegate-message-id"] != d.MessageId {
			t.Errorf("message %d is %+v", i, d)
		}
		ms, _ := strconv.Atoi(d.Expiration)
		if left := time.Duration(ms) * time.Millisecond; i == 0 && (left > time.Hour || left < time.Hour-patience) || i > 0 && d.Expiration != "" {
			t.Errorf("message %d has the expiration %q", i, d.Expiration)
		}
	}
	wantAMQPLines(t, got, `application/json {"a":1}`, "text/plain; charset=utf-8 text", "application/octet-stream \x00\x01")

	long := obj{"subject": "/a", "bridge": obj{"name": "rabbit", "exchange": strings.Repeat("x", 256)}}
	if answer := n.Do(http.MethodPut, testkit.ConsumerPath("long"), long); answer.Status != http.StatusBadRequest {
		t.Errorf("an exchange that cannot exist got status %d", answer.Status)
	}
}

func (r *rabbit) refusedMessagesBecomeDeadLetters(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	n := r.node(c)
	n.Define("out", "/out/**", obj{"max_attempts": 1, "backoff": obj{"initial_ms": 50}, "bridge": obj{"name": "rabbit", "exchange": "picky"}})
	good := slices.Repeat([]obj{{"subject": "/out/good", "data": 1}}, 20)
	n.Batch(good...)
	n.awaitLog("no exchange 'picky'") // which is no message's fault
	app.declare("prepared")
	// An alternate exchange routes from the start, whereas a message could come before a binding.
	must(t, app.ExchangeDeclare("picky", "topic", true, false, false, false, amqp091.Table{"alternate-exchange": "prepared"}))
	n.AwaitCounts("out", testkit.Counts{Acked: len(good)})

	must(t, app.QueueBind("prepared", "out.good", "prepared", false, nil))
	must(t, app.QueueUnbind("prepared", "#", "prepared", nil))
	n.Batch(slices.Concat(good, []obj{
		{"subject": "/out/nowhere", "data": 1},
		{"subject": "/out/good", "data": strings.Repeat("x", rabbitLargest+1)},
		{"subject": "/out/" + strings.Repeat("x", 252), "data": 1},
	}, good)...)
	n.AwaitCounts("out", testkit.Counts{Acked: 3 * len(good), DeadLetters: 3})
	dead := n.DeadLetters("out")
	for i, reason := range []string{"NO_ROUTE", "message size", "256 bytes"} {
		if !strings.Contains(dead[i].Error, reason) {
			t.Errorf("dead letter %d says %q, want %q", i, dead[i].Error, reason)
		}
	}
	if got := app.state("prepared").Messages; got != 3*len(good) {
		t.Errorf("the queue has %d messages, want %d", got, 3*len(good))
	}
}

func (r *rabbit) fullQueueIsTriedAgain(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	_, err := app.QueueDeclare("small", true, false, false, false, amqp091.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	must(t, err)
	app.send("", "small", amqpMessage("", "1"))
	n := r.node(c)
	n.Define("out", "/small", obj{"max_attempts": 1000, "backoff": obj{"initial_ms": 100, "max_ms": 100}, "bridge": obj{"name": "rabbit"}})
	n.Publish("/small", 2)
	eventually(t, "the consumer says why it fails", func() bool { return strings.Contains(n.Get(testkit.ConsumerPath("out")).Raw, "a queue is full") })
	_, err = app.QueuePurge("small", false)
	must(t, err)
	n.AwaitCounts("out", testkit.Counts{Acked: 1})
	if left := app.drain("small"); len(left) != 1 || string(left[0].Body) != "2" {
		t.Errorf("the queue has %+v", left)
	}
}

func (r *rabbit) sourceAndSinkDoNotLoop(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	app.declare("loop")
	app.declare("tap")
	must(t, app.QueueBind("tap", "#", "loop", false, nil))
	n := r.node(c, "loop")
	n.Define("out", "/chat/**", obj{"bridge": obj{"name": "rabbit", "exchange": "loop"}})

	n.Publish("/chat/room", 1)
	n.AwaitCounts("out", testkit.Counts{Acked: 1})
	app.send("loop", "chat.room", amqpMessage("", "2")) // it is behind the echo of the first
	n.AwaitCounts("out", testkit.Counts{Acked: 2})
	app.send("loop", "chat.end", amqpMessage("", "3"))
	n.AwaitCounts("out", testkit.Counts{Acked: 3})

	wantAMQPLines(t, awaitAMQPHistory(n, "/chat/**", 3), "/chat/room 1", "/chat/room 2", "/chat/end 3")
	var seen []string
	for _, d := range app.drain("tap") {
		seen = append(seen, string(d.Body))
	}
	wantAMQPLines(t, seen, "1", "2", "3")
}

func (r *rabbit) credentialsWorkAndAreNeverShown(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	app.declare("secure")
	secure := func(name string, changes obj) obj {
		return r.bridge(merged(obj{"name": name, "servers": []string{r.tlsAddr}, "ca_file": r.caFile, "read": []string{"secure"}}, []rig.Settings{changes}))
	}
	stranger, _ := selfSigned(t)
	wrong := writeFile(t, []byte(rabbitPassword+"2"))
	n := c.alone(
		secure("password", nil),
		secure("certificate", obj{"user": "", "password_file": "", "cert_file": r.clientCert, "key_file": r.clientKey}),
		secure("wrong-password", obj{"password_file": wrong}),
		secure("wrong-ca", obj{"ca_file": stranger}),
		secure("wrong-vhost", obj{"vhost": "other"}),
	)
	start(n)
	n.awaitBridge("password", "is connected", connected)
	n.awaitBridge("certificate", "is connected", connected)
	shown := []string{n.command("config", "check")}
	for name, complaint := range map[string]string{"wrong-password": "password not allowed", "wrong-ca": "certificate", "wrong-vhost": "vhost"} {
		shown = append(shown, n.awaitBridge(name, "complains", func(s bridgeState) bool { return strings.Contains(s.Error, complaint) }).Error)
	}
	if all := fmt.Sprint(shown, n.Log()); strings.Contains(all, rabbitPassword) {
		t.Errorf("the password was shown:\n%s", all)
	}

	n.Define("out", "/out", obj{"bridge": obj{"name": "certificate", "exchange": "secure"}})
	n.Publish("/out", 1)
	n.AwaitCounts("out", testkit.Counts{Acked: 1})
}
