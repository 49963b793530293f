package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/config"
)

// checkServer looks at the NATS server that the node is connected to.
func (m *Member) checkServer() error {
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
	if need := m.config.Limits.BatchBytes + 2*config.MiB; payload < need {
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

// checkSync refuses a NATS server that acknowledges before it syncs. Only its monitoring
// port tells; one that cannot be asked is no reason to stay out of a cluster that works without it.
func (m *Member) checkSync(ctx context.Context) error {
	monitors := m.config.Cluster.NATSMonitorURLs
	if len(monitors) == 0 {
		m.log.Warn("every NATS server must have sync_interval: always; set cluster.nats_monitor_urls to have that checked")
	}
	if m.config.Cluster.Replicas == 1 {
		m.log.Warn("with cluster.replicas: 1, the one NATS server is a single point of failure")
	}
	for _, address := range monitors {
		monitor, err := url.Parse(address)
		if err != nil {
			return refuse("cluster.nats_monitor_urls holds an invalid URL")
		}
		always, err := syncsAlways(ctx, monitor)
		if err != nil {
			m.log.Warn("cannot check sync_interval", "server", monitor.Host, "error", err)
		} else if !always {
			return refuse("the NATS server at %s acknowledges writes before they are on disk; set sync_interval: always in its jetstream block", monitor.Host)
		}
	}
	return nil
}

func syncsAlways(ctx context.Context, monitor *url.URL) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, monitor.JoinPath("jsz").String(), nil)
	if err != nil {
		return false, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()

	var report struct {
		Config *struct {
			SyncAlways bool `json:"sync_always"`
		}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&report); err != nil || report.Config == nil {
		return false, fmt.Errorf("its answer (%s) is not JetStream's report", response.Status)
	}
	return report.Config.SyncAlways, nil
}
