package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/config"
)

// checkServer looks at the NATS server that the node is connected to.
func (m *Member) checkServer() error {
	if m.conn.IsClosed() { // its client does not reconnect after some errors, such as a max_payload that was lowered by a reload
		return refuse("NATS has ended this node's connection for good (%w); start the node again", m.conn.LastError())
	}
	if !m.conn.IsConnected() {
		return errors.Join(errors.New("no NATS server of cluster.nats_urls has accepted a connection"), m.conn.LastError())
	}
	version, payload := m.conn.ConnectedServerVersion(), config.Bytes(m.conn.MaxPayload())
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("read the version of NATS, %q: %w", version, err)
	}
	if major < 2 || major == 2 && minor < 15 {
		return refuse("NATS is version %s, and older ones than 2.15 have lost acknowledged writes; upgrade it", version)
	}
	// A batch of many small messages grows in the stream, and a sweep's entry has a size of its own.
	need := m.config.Limits.BatchBytes + 2*config.MiB
	if payload < need {
		return refuse("NATS has max_payload %s, and a batch of limits.batch_bytes needs %s; raise max_payload on every NATS server", payload, need)
	}
	return nil
}

// plain rewords what the client says of a send between connections, which with no buffer is that the buffer is full.
func plain(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return errors.New("no NATS server is connected")
	}
	return err
}

// moveAfter is how long requests may fail before the node tries another NATS server.
const moveAfter = 3 * time.Second

// moveOn changes servers if requests have been failing since the given time, which it then renews.
// A server that is cut off from the others keeps its clients, so the connection alone shows nothing.
func (m *Member) moveOn(failingSince *time.Time) {
	if time.Since(*failingSince) < moveAfter || !m.conn.IsConnected() {
		return
	}
	m.log.Info("trying another NATS server, as this one does not reach the stream", "server", m.conn.ConnectedServerName())
	_ = m.conn.ForceReconnect() // fails only after Close
	*failingSince = time.Now()
}
