package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/subject"
)

// The types of a bridge.
const (
	KafkaBridge = "kafka"
	MQTTBridge  = "mqtt"
	AMQPBridge  = "amqp"
)

// A Bridge is a broker: how to reach it, and what to read from it. Consumers may deliver to it by its name.
type Bridge struct {
	Name    string   `config:"name"`
	Type    string   `config:"type"`
	Servers []string `config:"servers"`
	Read    []string `config:"read"` // topics, topic filters or queues
	Prefix  string   `config:"prefix"`

	User         string `config:"user"`
	PasswordFile string `config:"password_file"`
	PasswordEnv  string `config:"password_env"`
	TLS          bool   `config:"tls"`
	CAFile       string `config:"ca_file"`
	CertFile     string `config:"cert_file"`
	KeyFile      string `config:"key_file"`

	Start       string `config:"start"`       // Kafka
	SASL        string `config:"sasl"`        // Kafka
	Compression string `config:"compression"` // Kafka
	ClientID    string `config:"client_id"`   // MQTT
	VHost       string `config:"vhost"`       // AMQP
}

// Bridge returns the bridge with the given name.
func (c Config) Bridge(name string) (Bridge, bool) {
	i := slices.IndexFunc(c.Bridges, func(b Bridge) bool { return b.Name == name })
	if i >= 0 {
		return c.Bridges[i], true
	}
	return Bridge{}, false
}

// Dials reports whether the node may connect to webhooks, brokers or the back end that grants rights.
func (c Config) Dials() bool {
	return len(c.Bridges) > 0 || len(c.Webhooks.AllowedURLs) > 0 || c.Auth.AuthorizeURL != ""
}

func (f *faults) addBridges(bridges []Bridge) {
	for i, b := range bridges {
		prefix := fmt.Sprintf("bridges[%d].", i)
		if !plainName.MatchString(b.Name) {
			f.add(prefix+"name", fmt.Errorf("%.80q cannot name a bridge; use 1 to 64 letters, digits, - and _", b.Name))
		} else if slices.ContainsFunc(bridges[:i], func(other Bridge) bool { return other.Name == b.Name }) {
			f.add(prefix+"name", fmt.Errorf("%q is taken by an earlier bridge; choose another", b.Name))
		}
		f.add(prefix+"type", oneOf(b.Type, KafkaBridge, MQTTBridge, AMQPBridge))
		if slices.Contains(b.Read, "") {
			f.add(prefix+"read", errors.New("an item is empty; name a topic, a topic filter or a queue"))
		}
		if b.Prefix != "" {
			f.add(prefix+"prefix", checkPrefix(b.Prefix))
		}
		f.addConnection(prefix, b)
		f.addBrokerKeys(prefix, b)
	}
}

func (f *faults) addConnection(prefix string, b Bridge) {
	if len(b.Servers) == 0 {
		f.add(prefix+"servers", errors.New("it is missing; list the broker's addresses, such as [broker.example.com:9092]"))
	}
	for i, address := range b.Servers {
		// The error leaves the address out, since a URL may hold a password.
		if host, _, err := net.SplitHostPort(address); err != nil || host == "" || strings.Contains(host, "@") || checkListen(address) != nil {
			f.add(fmt.Sprintf("%sservers[%d]", prefix, i), errors.New("it is not a host and a port; write it like broker.example.com:9092, with no scheme or user"))
		}
	}
	switch {
	case b.PasswordFile != "" && b.PasswordEnv != "":
		f.add(prefix+"password_env", errors.New("password_file is set too; give one"))
	case strings.HasPrefix(b.PasswordEnv, variablePrefix):
		f.add(prefix+"password_env", fmt.Errorf("variables that start with %s are settings; choose another name", variablePrefix))
	}
	f.add(prefix+"key_file", checkKeyPair(b.CertFile, b.KeyFile, "cert_file"))
}

// addBrokerKeys checks the keys that only one type of bridge has.
func (f *faults) addBrokerKeys(prefix string, b Bridge) {
	for _, k := range []struct {
		key, value, owner string
		choices           []string
	}{
		{"start", b.Start, KafkaBridge, []string{"new", "oldest"}},
		{"sasl", b.SASL, KafkaBridge, []string{"plain", "scram-sha-256", "scram-sha-512"}},
		{"compression", b.Compression, KafkaBridge, []string{"none", "gzip", "snappy", "lz4", "zstd"}},
		{"client_id", b.ClientID, MQTTBridge, nil},
		{"vhost", b.VHost, AMQPBridge, nil},
	} {
		switch {
		case k.value == "":
		case b.Type != k.owner:
			f.add(prefix+k.key, fmt.Errorf("only a bridge of the type %s has it; remove it", k.owner))
		case k.choices != nil:
			f.add(prefix+k.key, oneOf(k.value, k.choices...))
		}
	}
}

func checkPrefix(prefix string) error {
	parsed, err := subject.Parse(prefix)
	switch {
	case err != nil:
		return err
	case string(parsed) != prefix:
		return fmt.Errorf("%q lacks its leading slash; write %q", prefix, parsed)
	case parsed.Reserved():
		return fmt.Errorf("%q belongs to the server; choose one that does not start with $", prefix)
	}
	return nil
}
