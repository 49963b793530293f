package config

import (
	"errors"
	"math"
	"time"

	"github.com/tidegate/tidegate/internal/message"
)

// MQTT is the MQTT listener, and the bounds of its sessions.
type MQTT struct {
	Listen    string `config:"listen"`
	TLSListen string `config:"tls_listen"`

	MaxInFlight     int           `config:"max_in_flight"`
	MaxKeepAlive    time.Duration `config:"max_keep_alive"`
	SessionExpiry   time.Duration `config:"session_expiry"`
	QueueBytes      Bytes         `config:"queue_bytes"`
	TotalQueueBytes Bytes         `config:"total_queue_bytes"`

	Sessions     int   `config:"sessions"`
	UserSessions int   `config:"user_sessions"`
	SessionBytes Bytes `config:"session_bytes"`
}

// longestKeepAlive is the most that a client can ask for.
const longestKeepAlive = math.MaxUint16 * time.Second

// defaultMQTT returns the settings for a machine with memory to spare.
func defaultMQTT() MQTT {
	return MQTT{
		MaxInFlight: 1024, MaxKeepAlive: longestKeepAlive, SessionExpiry: 30 * day, QueueBytes: 256 * MiB, TotalQueueBytes: 4 * GiB,
		Sessions: 1_000_000, UserSessions: 200_000, SessionBytes: 2 * GiB,
	}
}

// Enabled reports whether the node takes MQTT connections.
func (m MQTT) Enabled() bool {
	return m.Listen != "" || m.TLSListen != ""
}

// fit is like [Limits.fit].
func (m *MQTT) fit(memory Bytes, given func(key string) bool) {
	if !given("mqtt.session_bytes") {
		m.SessionBytes = max(min(m.SessionBytes, roomIn(memory)/8/MiB*MiB), MiB)
	}
}

func (f *faults) addMQTT(c Config) {
	for _, port := range []struct{ key, address string }{{"mqtt.listen", c.MQTT.Listen}, {"mqtt.tls_listen", c.MQTT.TLSListen}} {
		if port.address == "" {
			continue
		}
		f.add(port.key, checkListen(port.address))
		if c.Delivery == message.Standard {
			f.add(port.key, errors.New("MQTT's sessions and QoS need history, and delivery is standard; set delivery to guaranteed"))
		}
	}
	if c.MQTT.TLSListen != "" && !c.TLS.Enabled() {
		f.add("mqtt.tls_listen", errors.New("it needs the server's certificate; set tls.cert_file and tls.key_file"))
	}
}
