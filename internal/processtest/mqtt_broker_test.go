//go:build unix

package processtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// A mosquitto is a real broker. It saves its sessions only when it is stopped cleanly.
type mosquitto struct {
	*rig.Broker
	t *testing.T
}

// newMosquitto returns a broker that is not yet started, with these lines added to its configuration.
func newMosquitto(c *cluster, lines ...string) *mosquitto {
	c.t.Helper()
	program, err := exec.LookPath("mosquitto")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/mosquitto")
	}
	need(c.t, "Mosquitto", err)
	b, err := c.rig.AddBroker("mosquitto")
	must(c.t, err)
	host, port, _ := net.SplitHostPort(b.Addr)
	lines = append([]string{
		"user root", // otherwise, if started by root, it becomes a user that cannot read the test's files
		"listener " + port + " " + host, "allow_anonymous true", "persistence true", "max_queued_messages 100000", "set_tcp_nodelay true",
	}, lines...)
	b.Command = []string{program, "-c", writeFile(c.t, []byte(strings.Join(lines, "\n")+"\n"))}
	return &mosquitto{b, c.t}
}

func (m *mosquitto) start() *mosquitto {
	m.t.Helper()
	must(m.t, m.Start())
	must(m.t, m.AwaitReady(patiently(m.t)))
	return m
}

// save leaves the broker running, with its sessions as they are now on disk.
func (m *mosquitto) save() {
	m.t.Helper()
	must(m.t, m.Stop(patiently(m.t)))
	m.start()
}

func (m *mosquitto) forget() {
	m.t.Helper()
	m.Kill()
	must(m.t, os.RemoveAll(filepath.Join(m.Dir, "mosquitto.db")))
	m.start()
}

// plant returns the settings of a bridge of that name.
func plant(server string, read ...string) obj {
	return obj{"name": "plant", "type": "mqtt", "servers": []string{server}, "read": append([]string{}, read...), "prefix": "/plant"}
}

// An mqttDevice is another client of the broker, with a session that lasts.
type mqttDevice struct {
	t      *testing.T
	client *paho.Client

	mu       sync.Mutex
	received []*paho.Publish
}

func (m *mosquitto) device(filters ...string) *mqttDevice {
	m.t.Helper()
	conn, err := net.Dial("tcp", m.Addr)
	must(m.t, err)
	d := &mqttDevice{t: m.t}
	d.client = paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(conn), PacketTimeout: patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.received = append(d.received, r.Packet)
			return true, nil
		}},
	})
	_, err = d.client.Connect(patiently(m.t), &paho.Connect{
		ClientID: "device", Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600)), RequestProblemInfo: true},
	})
	must(m.t, err)
	m.t.Cleanup(func() { _ = d.client.Disconnect(&paho.Disconnect{}) })
	for _, filter := range filters {
		_, err := d.client.Subscribe(patiently(m.t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 1, RetainAsPublished: true}}})
		must(m.t, err)
	}
	return d
}

func (d *mqttDevice) send(p paho.Publish) {
	d.t.Helper()
	_, err := d.client.Publish(d.t.Context(), &p)
	must(d.t, err)
}

func (d *mqttDevice) publish(topic, payload string) {
	d.t.Helper()
	d.send(paho.Publish{Topic: topic, QoS: 1, Payload: []byte(payload)})
}

func (d *mqttDevice) retain(topic, payload string) {
	d.t.Helper()
	d.send(paho.Publish{Topic: topic, QoS: 1, Retain: true, Payload: []byte(payload)})
}

func (d *mqttDevice) all() []*paho.Publish {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.received)
}

// await returns what the device has received, once that is count messages or more.
func (d *mqttDevice) await(count int) []*paho.Publish {
	d.t.Helper()
	eventually(d.t, fmt.Sprint("the device has ", count, " messages"), func() bool { return len(d.all()) >= count })
	return d.all()
}

// wantPlant waits for the last of the messages, each a subject under /plant and its data, and then wants just these in history.
func (n *node) wantPlant(want ...string) {
	n.t.Helper()
	var got []string
	eventually(n.t, "history has "+want[len(want)-1], func() bool {
		got = nil
		for _, f := range n.History("/plant/**") {
			data := string(f.Data)
			if f.Deleted {
				data = "deleted"
			} else if f.Data == nil {
				data = fmt.Sprintf("bytes %x", f.DataBase64)
			}
			got = append(got, strings.TrimPrefix(f.Subject, "/plant")+" "+data)
		}
		return slices.Contains(got, want[len(want)-1])
	})
	if !slices.Equal(got, want) {
		n.t.Fatalf("history is\n%.100q, want\n%q", got, want)
	}
}

// wantPlantNotes wants a note of a skip for each of the texts, and no other.
func (n *node) wantPlantNotes(texts ...string) {
	n.t.Helper()
	notes := n.History("/$bridges/plant/skipped")
	if len(notes) != len(texts) {
		n.t.Fatalf("%d notes, want %d: %.300v", len(notes), len(texts), notes)
	}
	for i, text := range texts {
		if !strings.Contains(string(notes[i].Data), text) {
			n.t.Errorf("a note lacks %s: %.300s", text, notes[i].Data)
		}
	}
}

func (n *node) awaitPlantError(text string) {
	n.t.Helper()
	n.awaitBridge("plant", "fails with "+text, func(s bridgeState) bool { return s.State == "failing" && strings.Contains(s.Error, text) })
}

// restartWithPlant stops the node, runs meanwhile, and starts the node with another bridge.
func (n *node) restartWithPlant(b obj, meanwhile func()) {
	n.t.Helper()
	n.stop()
	meanwhile()
	n.Settings["bridges"] = []obj{b}
	start(n)
	n.awaitLog("a bridge reads its source")
}
