//go:build unix

package processtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

func (n *node) awaitOut(want testkit.Counts) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("the consumer out has %+v", want), func() bool { return n.Counts("out") == want })
}

func TestMQTTSinkSendsWhatADeviceExpects(t *testing.T) {
	c := newRig(t, nil)
	acl := writeFile(t, []byte("topic readwrite #\ntopic deny locked\n"))
	m := newMosquitto(c, "max_packet_size 2000", "acl_file "+acl).start()
	d := m.device("#")
	n := c.alone(plant(m.Addr))
	start(n)
	n.Define("out", "/plant/**", obj{"bridge": obj{"name": "plant"}, "max_attempts": 1, "max_in_flight": 1})
	for _, refused := range []string{"/plant/a+b", "/plant/%23", "/plant/%00", "/plant/%01", "/plant/%FF", "/plant/%", "/plant/locked"} {
		n.Batch(obj{"subject": refused, "data": 1})
	}
	n.Batch(
		obj{"subject": "/plant/large", "data": strings.Repeat("x", 2000)},
		obj{"subject": "/plant/%/50%25", "data": obj{"a": 1}, "expires_at": time.Now().Add(time.Hour).UnixMilli()},
		obj{"subject": "/plant/text", "data": "open"},
		obj{"subject": "/plant/bytes", "data_base64": "AP8="},
	)
	n.Delete("/plant/text")
	n.awaitOut(testkit.Counts{Acked: 4, DeadLetters: 8})
	if n.logged("sink is failing") {
		t.Error("refused messages opened the breaker")
	}

	n.command("consumer", "put", "fixed", "/other/*", "--bridge", "plant", "--topic", "one/topic")
	if shown := n.command("consumer", "show", "fixed"); !strings.Contains(shown, `"bridge":{"name":"plant","topic":"one/topic"}`) {
		t.Errorf("the consumer is shown as %s", shown)
	}
	n.Publish("/other/a", 5)
	var got []string
	for _, p := range d.await(5) {
		expires := p.Properties.MessageExpiry != nil && *p.Properties.MessageExpiry > 3000 && *p.Properties.MessageExpiry <= 3600
		got = append(got, fmt.Sprintf("%s %s (%s) retained %v expires %v", p.Topic, p.Payload, p.Properties.ContentType, p.Retain, expires))
		if p.QoS != 1 || p.Properties.User.Get("tidegate-message-id") == "" {
			t.Errorf("%s has QoS %d and the properties %v", p.Topic, p.QoS, p.Properties.User)
		}
	}
	if want := []string{
		`/50% {"a":1} (application/json) retained false expires true`,
		"text open (text/plain; charset=utf-8) retained false expires false",
		"bytes \x00\xff (application/octet-stream) retained false expires false",
		"text  () retained true expires false",
		"one/topic 5 (application/json) retained false expires false",
	}; !slices.Equal(got, want) {
		t.Errorf("the device got\n%q, want\n%q", got, want)
	}

	bad := obj{"subject": "/a", "bridge": obj{"name": "plant", "topic": "a/#"}}
	if answer := n.Do(http.MethodPut, testkit.ConsumerPath("bad"), bad); answer.Status != http.StatusBadRequest {
		t.Errorf("a wildcard passed for a topic: status %d", answer.Status)
	}
}

func TestMQTTSourceAndSinkDoNotLoop(t *testing.T) {
	c := newRig(t, namingSenders)
	m := newMosquitto(c).start()
	d := m.device("#")
	n := c.alone(plant(m.Addr, "#"))
	start(n)
	n.Define("out", "/plant/**", obj{"bridge": obj{"name": "plant"}})
	n.awaitBridge("plant", "connects", connected)

	n.Publish("/plant/a", 1)
	d.await(1)
	d.publish("a", "2")
	n.wantPlant("/a 1", "/a 2")
	n.awaitOut(testkit.Counts{Acked: 2})
	n.Publish("/plant/a", 3)
	if got := d.await(3); string(got[2].Payload) != "3" {
		t.Errorf("the device got %s back", got[2].Payload)
	}
	n.awaitOut(testkit.Counts{Acked: 3})
	mqttHeadersCrossBothWays(n, d)
}

func TestMQTTDeviceGetsAButtonAcrossAnOutage(t *testing.T) {
	c := newRig(t, nil)
	m := newMosquitto(c).start()
	m.device("valve")
	m.save()
	n := c.alone(plant(m.Addr))
	start(n)
	n.Define("out", "/plant/**", obj{"bridge": obj{"name": "plant"}, "max_attempts": 1, "backoff": obj{"initial_ms": 50, "max_ms": 200}})
	browser := n.Dial()
	defer browser.Cut()
	press := func(i int) { browser.Send(obj{"op": "publish", "ref": i, "subject": "/plant/valve", "data": i}) }
	press(1)
	m.device().await(1)
	n.awaitOut(testkit.Counts{Acked: 1})

	const presses = 20 // with one attempt each, so any that is spent makes a dead letter
	m.Pause()
	for i := range presses {
		press(2 + i)
	}
	eventually(t, "sends are under way", func() bool { return n.Counts("out").InFlight > 0 })
	m.Kill()
	n.awaitLog("(?s)sink is failing.*probing.*sink is failing")
	d := m.start().device()
	n.awaitOut(testkit.Counts{Acked: 1 + presses})
	d.wantDistinct(presses)
}

func TestMQTTSinkLosesNothingWhenTheNodeIsKilled(t *testing.T) {
	const total = 1000
	c := newRig(t, nil)
	m := newMosquitto(c).start()
	d, relay := m.device("n"), testkit.NewRelay(t, m.Addr)
	n := c.alone(plant(relay.Addr()))
	start(n)
	n.Define("out", "/plant/**", obj{"bridge": obj{"name": "plant"}, "ordered": false})
	relay.Throttle(16 << 10)
	batch := make([]obj, total)
	for i := range batch {
		batch[i] = obj{"subject": "/plant/n", "data": i}
	}
	n.Batch(batch...)
	t.Logf("killed after about %d", len(d.await(100)))
	n.Kill()
	relay.Throttle(0)
	start(n)
	n.awaitOut(testkit.Counts{Acked: total})
	d.wantDistinct(total)
}

// wantDistinct waits for count different payloads, and wants one message id for each.
func (d *mqttDevice) wantDistinct(count int) {
	d.t.Helper()
	payloads, ids := map[string]bool{}, map[string]bool{}
	eventually(d.t, fmt.Sprint("the device has ", count, " different messages"), func() bool {
		for _, p := range d.all() {
			payloads[string(p.Payload)], ids[p.Properties.User.Get("tidegate-message-id")] = true, true
		}
		return len(payloads) >= count
	})
	d.t.Logf("%d of %d arrived, and %d repeats", len(payloads), count, len(d.all())-len(payloads))
	if len(ids) != count {
		d.t.Errorf("%d messages have %d ids", count, len(ids))
	}
}
