//go:build unix

package processtest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func TestMQTTSourceTakesAnyTopicAndPayload(t *testing.T) {
	c := newRig(t, nil)
	m := newMosquitto(c)
	n := c.alone(plant(m.Addr, "#"))
	start(n)
	n.awaitPlantError("connect to " + m.Addr)
	n.Publish("/works", 1)
	d := m.start().device()
	n.awaitBridge("plant", "connects", connected)

	d.publish("json", `{ "a": 1 }`)
	d.publish("/load/50%", "warm")
	d.publish("a/*/../é /", "\x00\xff")
	d.publish("empty", "")
	d.publish("large", strings.Repeat("x", 17<<20))
	d.send(paho.Publish{Topic: "zero", Payload: []byte("0")})
	d.send(paho.Publish{Topic: "two", QoS: 2, Payload: []byte("2")})
	n.wantPlant(`/json {"a":1}`, `/%/load/50%25 "warm"`, "/a/%2A/%2E%2E/é /% bytes 00ff", `/empty ""`, "/two 2")
	n.wantPlantNotes(`"origin":"large"`)
	if found := n.Snapshots("/plant/zero"); len(found) != 1 || found[0].QoS != "standard" {
		t.Errorf("QoS 0 became %v", found)
	}

	n.awaitBridge("plant", "has counted", func(s bridgeState) bool { return s.Published == 6 && s.Skipped == 1 })
	metrics := n.metrics()
	for _, line := range []string{`state{bridge="plant",state="connected"} 1`, `published_total{bridge="plant"} 6`, `skipped_total{bridge="plant"} 1`} {
		if !strings.Contains(metrics, "\ntidegate_bridge_"+line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func (n *node) metrics() string {
	n.t.Helper()
	request, err := http.NewRequestWithContext(patiently(n.t), http.MethodGet, n.Node.URL+"/metrics", nil)
	must(n.t, err)
	request.Header.Set("Authorization", "Bearer "+n.Token)
	answer, err := testkit.HTTP.Do(request)
	must(n.t, err)
	defer answer.Body.Close()
	metrics, err := io.ReadAll(answer.Body)
	must(n.t, err)
	return string(metrics)
}

func TestMQTTSourceLosesNothingToAKill(t *testing.T) {
	const total = 3000
	for _, victim := range []string{"node", "broker"} {
		t.Run(victim, func(t *testing.T) {
			c := newRig(t, nil)
			m := newMosquitto(c).start()
			relay := testkit.NewRelay(t, m.Addr)
			n := c.alone(plant(relay.Addr(), "n"))
			start(n)
			n.awaitLog("a bridge reads its source")
			n.stop()
			d := m.device()
			for i := range total {
				d.send(paho.Publish{Topic: "n", QoS: byte(1 + i/(total/2)), Payload: fmt.Append(nil, i)})
			}
			m.save()

			relay.Throttle(8 << 10) // so that the stream outlasts the wait for its beginning
			start(n)
			before := 0
			eventually(t, "the stream is under way", func() bool {
				before = len(n.History("/plant/n"))
				return before > 200
			})
			if victim == "node" {
				n.Kill()
				start(n)
			} else {
				m.Kill()
				m.start()
			}
			relay.Throttle(0)

			var history []testkit.Frame
			eventually(t, "the last has arrived", func() bool {
				history = n.History("/plant/n")
				return string(history[len(history)-1].Data) == fmt.Sprint(total-1)
			})
			next := 0
			for _, f := range history {
				if i, _ := strconv.Atoi(string(f.Data)); i > next {
					t.Fatalf("%d came before %d", i, next)
				} else if i == next {
					next++
				}
			}
			t.Logf("killed after about %d: %d of %d arrived, and %d repeats", before, next, total, len(history)-total)
			n.wantPlantNotes()
		})
	}
}

// A node that is cut off from its cluster receives messages and cannot store them.
func TestMQTTSourceLeavesWhatItCannotStoreToTheNextNode(t *testing.T) {
	c := newCluster(t)
	m := newMosquitto(c, "log_type all").start()
	bridges := rig.Settings{"bridges": []obj{plant(m.Addr, "n")}}
	first := c.join(bridges, patient)
	first.awaitBridge("plant", "connects", connected)
	second := c.join(bridges)

	first.Freeze()
	d := m.device()
	d.publish("n", "1")
	d.send(paho.Publish{Topic: "n", QoS: 2, Payload: []byte("2")})
	eventually(t, "the broker has sent both", func() bool { return strings.Count(m.Log(), "Sending PUBLISH to tidegate-plant") >= 2 })
	second.wantPlant("/n 1", "/n 2")
	second.wantPlantNotes()
}

func TestMQTTSourceDoesNotConnectWhileItCannotStore(t *testing.T) {
	c := newRig(t, nil)
	m := newMosquitto(c).start()
	n := c.alone(plant(m.Addr, "n/+"))
	n.Settings["limits.snapshot_bytes"] = "1KiB"
	start(n)
	n.awaitBridge("plant", "connects", connected)
	n.useUpSnapshots()
	d := m.device()
	const count = 20
	for i := range count {
		d.publish(fmt.Sprint("n/", i), "1")
	}
	n.awaitPlantError("snapshot_bytes")

	n.stop()
	start(n)
	n.awaitLog("cannot read its source")
	if connections := strings.Count(m.Log(), "as tidegate-plant"); connections != 1 {
		t.Errorf("the bridge has connected %d times, want only before the store was full", connections)
	}
	n.stop()
	n.Settings["limits.snapshot_bytes"] = "64MiB"
	start(n)
	eventually(t, "all have arrived", func() bool { return len(n.Snapshots("/plant/n/*")) == count })
}

func TestMQTTSessionFollowsTheFiltersAndSeedsOnce(t *testing.T) {
	c := newRig(t, nil)
	m := newMosquitto(c, "log_type unsubscribe").start()
	d := m.device()
	d.retain("a/x/t", "1")
	b := plant(m.Addr, "a/+/t", "a/x/+", "a/x/t", "old")
	n := c.alone(b)
	start(n)
	n.awaitBridge("plant", "connects", connected)
	d.publish("a/y/y", "0")
	d.publish("a/x/t", "2")
	history := []string{"/a/x/t 1", "/a/x/t 2"}
	n.wantPlant(history...)
	// A message of QoS 0 is never repeated, and once it is stored those before it are acknowledged.
	settle := func(topic string) {
		eventually(t, "the source is idle", func() bool {
			d.send(paho.Publish{Topic: topic, Payload: []byte("0")})
			return len(n.Snapshots("/plant/"+topic)) > 0
		})
	}
	settle("a/x/idle")

	n.restartWithPlant(plant(m.Addr, "a/+/t", "a/x/+", "new"), func() {
		d.publish("old", "0")
		d.retain("new", "3")
	})
	d.publish("old", "0")
	d.retain("a/x/t", "")
	history = append(history, "/new 3", "/a/x/t deleted")
	n.wantPlant(history...)
	if found := n.Snapshots("/plant/a/x/t"); len(found) > 0 {
		t.Errorf("the snapshot is still there: %v", found)
	}
	if !regexp.MustCompile(`tidegate-plant\S* old`).MatchString(m.Log()) {
		t.Errorf("the session still has the old filter:\n%s", m.Log())
	}
	n.wantPlantNotes()

	n.restartWithPlant(b, func() {
		m.forget()
		m.device().retain("a/x/t", "4")
	})
	n.wantPlant(append(history, "/a/x/t 4")...)
	n.wantPlantNotes("lost the session")
}

func TestMQTTSourceNamesTheFilterThatFails(t *testing.T) {
	c := newRig(t, nil)
	plugins, _ := filepath.Glob("/usr/lib*/*/mosquitto_dynamic_security.so")
	if len(plugins) == 0 {
		need(t, "Mosquitto's dynamic security plugin", errors.New("it is not under /usr/lib"))
	}
	rules := writeFile(t, []byte(`{"defaultACLAccess":{"publishClientSend":true,"publishClientReceive":true,"subscribe":false},
		"roles":[{"rolename":"r","acls":[{"acltype":"subscribePattern","topic":"open/#","allow":true}]}],
		"clients":[],"groups":[{"groupname":"g","roles":[{"rolename":"r"}]}],"anonymousGroup":"g"}`))
	m := newMosquitto(c, "plugin "+plugins[0], "plugin_opt_config_file "+rules).start()
	d := m.device()
	d.retain("open/a", "1")
	n := c.alone(plant(m.Addr, "open/#", "closed/#"), obj{"name": "typo", "type": "mqtt", "servers": []string{m.Addr}, "read": []string{"a/#/b"}})
	start(n)
	n.awaitPlantError(`subscribe to "closed/#": the broker refused: not authorized`)
	n.awaitBridge("typo", "fails", func(s bridgeState) bool { return strings.Contains(s.Error, `"a/#/b" in read is no topic filter`) })

	n.restartWithPlant(plant(m.Addr, "open/#"), func() {})
	d.publish("open/b", "2")
	n.wantPlant("/open/a 1", "/open/b 2")
}

func TestMQTTBridgePresentsItsCredentials(t *testing.T) {
	const right, wrong = "a-password-for-mqtt", "a-password-for-mqtt-2"
	c := newRig(t, nil)
	program, err := exec.LookPath("mosquitto_passwd")
	need(t, "Mosquitto", err)
	users := writeFile(t, nil)
	must(t, exec.CommandContext(t.Context(), program, "-b", users, "gate", right).Run())
	secure, err := rig.FreeAddr()
	must(t, err)
	host, port, _ := strings.Cut(secure, ":")
	serverCert, serverKey := selfSigned(t)
	nodeCert, nodeKey := selfSigned(t)
	m := newMosquitto(c, "password_file "+users, "listener "+port+" "+host,
		"certfile "+serverCert, "keyfile "+serverKey, "cafile "+nodeCert, "require_certificate true").start()

	passwordFile := writeFile(t, []byte(wrong))
	b := obj(merged(rig.Settings(plant(secure, "in")), []rig.Settings{{
		"user": "gate", "password_file": passwordFile, "ca_file": serverCert, "cert_file": nodeCert, "key_file": nodeKey,
	}}))
	n := c.alone(b, obj(merged(rig.Settings(b), []rig.Settings{{"name": "wary", "ca_file": nodeCert}})))
	start(n)
	n.Define("out", "/out", obj{"bridge": obj{"name": "plant"}})
	d := m.device("out")
	n.Publish("/out", 1)
	n.awaitPlantError("not authorized")
	n.awaitLog("sink is failing.*not authorized")
	n.awaitBridge("wary", "distrusts the broker", func(s bridgeState) bool { return strings.Contains(s.Error, "certificate") })

	must(t, os.WriteFile(passwordFile, []byte(right+"\n"), 0o600))
	n.awaitBridge("plant", "connects", connected)
	d.publish("in", "2")
	n.wantPlant("/in 2")
	d.await(1)
	if shown := n.Log() + n.command("config", "check"); strings.Contains(shown, right) {
		t.Errorf("the password was shown:\n%s", shown)
	}
}
