//go:build unix

package processtest

import (
	"fmt"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

func TestMQTTPublishOfUnknownOutcomeIsLeftForTheClientToRepeat(t *testing.T) {
	address := testkit.Must(rig.FreeAddr())
	n := newCluster(t).join(impatient, rig.Settings{"mqtt.listen": address})
	login := packet.Connect{ClientID: "van", Password: []byte(n.Token), Properties: packet.Properties{SessionExpiry: packet.Some[uint32](600)}}
	dial := func() *testkit.MQTT { return testkit.DialMQTT(t, "mqtt://"+address, packet.V5) }
	var publishes []packet.Packet
	for id := range uint16(3) {
		publishes = append(publishes, &packet.Publish{Topic: "a", QoS: 2, ID: id + 1, Payload: fmt.Append(nil, id+1)})
	}

	c := dial().Connect(login)
	n.Freeze()
	c.Send(publishes...)
	c.Ping()
	c.ExpectEnd(packet.ServerBusy)
	n.wantUnready()
	c = dial()
	c.Send(&login)
	if reason := testkit.NextMQTT[*packet.Connack](c).Reason; reason != packet.ServerUnavailable {
		t.Fatalf("a node without its cluster answered 0x%02X", reason)
	}

	n.Heal()
	awaitReady(n)
	c = dial().Connect(login)
	for i, p := range publishes {
		p.(*packet.Publish).Dup = true
		c.Send(p)
		c.ExpectAck(packet.PUBREC, uint16(i+1), packet.Success)
	}
	n.Kill()
	start(n)
	wantHistory([]string{"1", "2", "3"}, n)
}
