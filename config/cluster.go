package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Cluster says how a node reaches its peers or an external NATS, and what stream it expects there.
type Cluster struct {
	Listen          string        `config:"listen"`
	Advertise       string        `config:"advertise"`
	Peers           []string      `config:"peers"` // the nodes that vote
	Secret          string        `config:"secret"`
	ElectionTimeout time.Duration `config:"election_timeout"`

	NATSURLs            []string `config:"nats_urls"`
	NATSMonitorURLs     []string `config:"nats_monitor_urls"`
	NATSSyncAlways      bool     `config:"nats_sync_always"` // the operator's word for what monitoring would show
	NATSCredentialsFile string   `config:"nats_credentials_file"`
	NATSUser            string   `config:"nats_user"`
	NATSPassword        string   `config:"nats_password"`
	NATSToken           string   `config:"nats_token"`
	NATSCAFile          string   `config:"nats_ca_file"`
	NATSCertFile        string   `config:"nats_cert_file"`
	NATSKeyFile         string   `config:"nats_key_file"`

	Name     string        `config:"name"`
	Replicas int           `config:"replicas"`
	MaxAge   time.Duration `config:"max_age"`
	MaxBytes Bytes         `config:"max_bytes"`
	Timeout  time.Duration `config:"timeout"`
}

// Enabled reports whether the node is part of a cluster.
func (c Cluster) Enabled() bool {
	return c.Embedded() || len(c.NATSURLs) > 0
}

func (f *faults) addCluster(c Cluster, auth Auth) {
	f.addPeers(c)
	for i, address := range c.NATSURLs {
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		f.add(fmt.Sprintf("cluster.nats_urls[%d]", i), checkURL(address, "nats://10.0.0.1:4222", "nats", "tls", "ws", "wss"))
	}
	for i, address := range c.NATSMonitorURLs {
		f.add(fmt.Sprintf("cluster.nats_monitor_urls[%d]", i), checkURL(address, "http://10.0.0.1:8222", "http", "https"))
	}
	if c.Enabled() && !auth.HasKey() {
		key := "cluster.nats_urls"
		if c.Embedded() {
			key = "cluster.peers"
		}
		f.add(key, errors.New("the nodes of a cluster must share a key; set auth.secret, auth.public_key_file or auth.jwks_url"))
	}
	f.add("cluster.nats_key_file", checkKeyPair(c.NATSCertFile, c.NATSKeyFile, "cluster.nats_cert_file"))
	if !plainName.MatchString(c.Name) {
		f.add("cluster.name", fmt.Errorf("%.80q cannot name a stream; use up to 64 letters, digits, - and _", c.Name))
	}
	if !slices.Contains([]int{1, 3, 5}, c.Replicas) {
		f.add("cluster.replicas", fmt.Errorf("%d is not 3 or 5 (or 1, for a trial with a single NATS server)", c.Replicas))
	}
}

const (
	// JetStream stores no message above 32 MiB, whatever max_payload allows, and a batch of many
	// small messages grows by up to 2 MiB on its way there.
	maxClusterBatch = 30 * MiB

	// The stream drops its oldest entries to make room. It must hold several of the largest,
	// or one could be dropped before any node has read it.
	streamBatches = 4
)

// addStream refuses a stream that could not store an entry, or keep it until the nodes have read it.
func (f *faults) addStream(c Cluster, batch Bytes) {
	least := streamBatches * batch
	if batch > maxClusterBatch {
		f.add("limits.batch_bytes", fmt.Errorf("%s is too large for a cluster, since JetStream stores at most 32MiB at once and a batch grows in the stream; give %s or less",
			batch, maxClusterBatch))
	} else if c.MaxBytes < least {
		f.add("cluster.max_bytes", fmt.Errorf("%s is less than %d times limits.batch_bytes, so the stream could drop a batch that no node has read; give %s or more, or lower limits.batch_bytes",
			c.MaxBytes, streamBatches, least))
	}
	if c.MaxAge/2 < c.Timeout {
		f.add("cluster.max_age", fmt.Errorf("%s is less than twice cluster.timeout, %s, so entries could expire while the nodes wait for them; raise the one or lower the other",
			format(c.MaxAge), format(c.Timeout)))
	}
}
