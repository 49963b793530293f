//go:build unix

package processtest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// plantIDs returns the client ids that bridges named plant have connected with.
func (m *mosquitto) plantIDs() []string {
	ids := regexp.MustCompile(`as tidegate-plant\S*`).FindAllString(m.Log(), -1)
	slices.Sort(ids)
	return slices.Compact(ids)
}

func TestSeparateServersHaveMQTTSessionsOfTheirOwn(t *testing.T) {
	c := newRig(t, nil)
	m := newMosquitto(c).start()
	x, y := c.alone(plant(m.Addr, "n")), c.alone(plant(m.Addr, "n"))
	start(x, y)
	for _, n := range []*node{x, y} {
		n.awaitBridge("plant", "connects", connected)
		n.stop()
	}
	m.device().publish("n", "1")
	start(x, y)
	x.wantPlant("/n 1")
	y.wantPlant("/n 1")
	if ids := m.plantIDs(); len(ids) != 2 {
		t.Errorf("the bridges connected %q", ids)
	}
}

func TestUpgradeTakesOverTheMQTTSessionOfRelease1(t *testing.T) {
	const waiting = 2000
	c := newRig(t, nil)
	m := newMosquitto(c).start()
	d := m.device()
	d.retain("seed", "1")
	n := c.alone(plant(m.Addr, "seed", "n"))
	current := n.Program
	n.Program = c.programOfRelease1()
	start(n)
	n.awaitBridge("plant", "has the seed", func(s bridgeState) bool { return connected(s) && s.Published == 1 })
	d.publish("n", "0")
	n.wantCount(1)
	n.stop()

	m.flood(waiting, func(i int) packets.Publish {
		return packets.Publish{Topic: "n", QoS: 1, Payload: fmt.Append(nil, 1+i)}
	})
	n.Program = current
	n.launch()
	total := 1 + waiting
	eventually(t, "the source has moved", func() bool {
		for range 10 {
			d.publish("n", strconv.Itoa(total))
			total++
		}
		return n.logged("a bridge reads its source")
	})
	awaitReady(n)
	n.restartWithPlant(plant(m.Addr, "seed", "n"), func() { d.publish("n", strconv.Itoa(total)) })
	n.wantCount(total + 1)
	n.wantPlantNotes()
	if seeds := n.History("/plant/seed"); len(seeds) != 1 {
		t.Errorf("the retained message was read %d times", len(seeds))
	}
	if log := m.Log(); strings.LastIndex(log, "as tidegate-plant ") > strings.LastIndex(log, "as tidegate-plant-") {
		t.Error("the old session is still in use")
	}
}

func TestClusterKeepsTheMQTTSessionOfRelease1UntilAllNodesAreUpgraded(t *testing.T) {
	c := newCluster(t)
	m := newMosquitto(c).start()
	d, bridges := m.device(), rig.Settings{"bridges": []obj{plant(m.Addr, "n")}}
	x, y := c.add(bridges), c.add(bridges)
	current := x.Program
	x.Program, y.Program = c.programOfRelease1(), c.programOfRelease1()
	start(x, y)
	x.awaitBridge("plant", "connects", connected)

	x.restartAs(current)
	y.stop()
	d.publish("n", "0")
	x.wantCount(1)
	if ids := m.plantIDs(); len(ids) != 1 {
		t.Fatalf("the bridge connected %q while a node of release 1 could take over", ids)
	}

	y.Program = current
	start(y)
	eventually(t, "the level has risen", func() bool { return y.level() == 2 })
	x.stop()
	d.publish("n", "1")
	y.wantCount(2)
	eventually(t, "the bridge has its own id", func() bool { return len(m.plantIDs()) == 2 })
	y.wantPlantNotes()
}
