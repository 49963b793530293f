//go:build unix

package processtest

import (
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// An mqttSite is where MQTT clients connect: one node, or a cluster of two.
type mqttSite struct {
	t     *testing.T
	nodes []*node // clients go to the first
}

func onOneNodeAndInACluster(t *testing.T, test func(*testing.T, *mqttSite)) {
	t.Parallel()
	run := func(c *cluster, size int) {
		s := &mqttSite{t: c.t}
		for range size {
			addr, err := rig.FreeAddr()
			must(c.t, err)
			s.nodes = append(s.nodes, c.add(rig.Settings{"mqtt.listen": addr}))
		}
		start(s.nodes...)
		test(c.t, s)
	}
	t.Run("one node", func(t *testing.T) { run(newRig(t, nil), 1) })
	t.Run("cluster", func(t *testing.T) { run(newCluster(t, patient), 2) })
}

func (s *mqttSite) first() *node { return s.nodes[0] }
func (s *mqttSite) last() *node  { return s.nodes[len(s.nodes)-1] }

// crash kills the first node and makes it the last. Only a single node is started again.
func (s *mqttSite) crash() {
	s.t.Helper()
	s.first().Kill()
	slices.Reverse(s.nodes)
	if len(s.nodes) == 1 {
		start(s.first())
	}
}

// mend starts the node that crash has left dead, if there is one.
func (s *mqttSite) mend() {
	s.t.Helper()
	if !s.last().Running() {
		start(s.last())
	}
}

func (n *node) mqttListener() string { return n.Settings["mqtt.listen"].(string) }

// wantNumbers fails the test unless the subject's history is the numbers from 1 to last.
func (n *node) wantNumbers(subject string, last int) {
	n.t.Helper()
	var got []string
	for _, f := range n.History(subject) {
		got = append(got, string(f.Data))
	}
	if !slices.Equal(got, countTo(last)) {
		n.t.Errorf("the history of %s is %v, want 1 to %d", subject, got, last)
	}
}

func countTo(last int) (numbers []string) {
	for i := range last {
		numbers = append(numbers, strconv.Itoa(i+1))
	}
	return numbers
}

// mosquittoArgs returns the arguments with which one of Mosquitto's clients connects to n.
func (n *node) mosquittoArgs(version string, more ...string) []string {
	host, port, _ := net.SplitHostPort(n.mqttListener())
	return append([]string{"-h", host, "-p", port, "-V", version, "-u", "ignored", "-P", n.Token}, more...)
}

// runMosquitto runs mosquitto_pub or mosquitto_sub to its end, and returns what it printed.
func (n *node) runMosquitto(program, version string, args ...string) string {
	n.t.Helper()
	out, err := exec.CommandContext(patiently(n.t), program, n.mosquittoArgs(version, args...)...).CombinedOutput()
	if err != nil {
		n.t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func TestMosquittosClientsFindTheirSessionsAndRetainedMessagesAfterAKill(t *testing.T) {
	_, err := exec.LookPath("mosquitto_sub")
	need(t, "mosquitto-clients", err)
	onOneNodeAndInACluster(t, func(t *testing.T, s *mqttSite) {
		versions := []string{"311", "5"}
		for _, v := range versions {
			s.first().runMosquitto("mosquitto_sub", v, "-i", "away"+v, "-c", "-q", "2", "-t", v+"/#", "-E")
			s.first().runMosquitto("mosquitto_pub", v, "-q", "1", "-t", v+"/state", "-r", "-m", `{ "on": true }`)
			s.first().runMosquitto("mosquitto_pub", v, "-q", "2", "-t", v+"/state", "-m", "not retained")
		}
		s.crash()
		n := s.first()
		for _, v := range versions {
			n.Publish("/"+v+"/command", 1)
			got := n.runMosquitto("mosquitto_sub", v, "-i", "away"+v, "-c", "-t", "other", "-F", "%t %q %r %p", "-C", "3")
			want := fmt.Sprintf("%[1]s/state 1 0 { \"on\": true }\n%[1]s/state 2 0 not retained\n%[1]s/command 2 0 1\n", v)
			if got != want {
				t.Errorf("the session in %s was sent\n%swant\n%s", v, got, want)
			}
			if got := n.runMosquitto("mosquitto_sub", v, "-t", v+"/+", "-F", "%r %p", "-C", "1"); got != "1 { \"on\": true }\n" {
				t.Errorf("a new subscriber in %s was sent %q", v, got)
			}
		}
	})
}

func TestMQTTjsCountsExactlyOnceAndInOrderThroughKills(t *testing.T) {
	needNodeModule(t, "mqtt")
	onOneNodeAndInACluster(t, func(t *testing.T, s *mqttSite) {
		args := []string{"test/mqtt.js", s.first().Token}
		for _, n := range s.nodes {
			args = append(args, n.mqttListener()+","+n.API.URL)
		}
		clients := startProgram(t, "node", args...)
		awaitFlow := func() {
			_, err := fmt.Fprintln(clients.input)
			must(t, err)
			clients.expect("flowing")
		}
		awaitFlow()
		for range 3 {
			s.mend()
			s.crash()
			awaitFlow()
		}
		must(t, clients.input.Close())
		var counts map[string]int
		must(t, json.Unmarshal([]byte(clients.next()), &counts))
		for topic, last := range counts {
			s.first().wantNumbers("/"+topic, last)
		}
	})
}
