package config

import (
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/message"
)

func TestMQTTNeedsAnAddressHistoryAndACertificate(t *testing.T) {
	if c := mustLoad(t, "", "TIDEGATE_MQTT_LISTEN=:1883"); !c.MQTT.Enabled() || Default().MQTT.Enabled() {
		t.Error("MQTT must be on only with an address")
	}
	for want, change := range map[string]func(*Config){
		"mqtt.listen: \"1883\" is not a host and a port": func(c *Config) { c.MQTT.Listen = "1883" },
		"set delivery to guaranteed":                     func(c *Config) { c.MQTT.Listen, c.Delivery = ":1883", message.Standard },
		"set tls.cert_file":                              func(c *Config) { c.MQTT.TLSListen = ":8883" },
	} {
		c := Default()
		change(&c)
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
