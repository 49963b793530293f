package server

import (
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

func withMQTT(c *config.Config) {
	c.MQTT.Listen = "127.0.0.1:0"
}

// mqttURL returns that of mqtt.listen, which changes with each start.
func (n *node) mqttURL() string {
	plain, _ := n.server.MQTTAddrs()
	return "mqtt://" + plain.String()
}

// dialMQTT opens a connection that has yet to send its CONNECT.
func (n *node) dialMQTT(version packet.Version) *testkit.MQTT {
	n.t.Helper()
	return testkit.DialMQTT(n.t, n.mqttURL(), version)
}

// connectMQTT returns a client that has been accepted. With a nil password it is the admin, and with an empty one anonymous.
func (n *node) connectMQTT(version packet.Version, connect packet.Connect) *testkit.MQTT {
	n.t.Helper()
	if connect.Password == nil {
		connect.Password = []byte(n.Token)
	}
	return n.dialMQTT(version).Connect(connect)
}
