package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/cluster/embedded"
)

// requestTimeout is how long NATS has to answer before the request is made again.
const requestTimeout = 2 * time.Second

// A connection is the node's one connection to NATS, which all parts of a member share.
// Its fields never change.
type connection struct {
	config config.Config
	log    *slog.Logger
	conn   *nats.Conn
	js     jetstream.JetStream

	own       *embedded.Server // nil if NATS is external
	elections *elections
}

// dial starts the node's own server, or tries each external one once. It succeeds even if none answers.
func dial(cfg config.Config, address string, log *slog.Logger) (c *connection, err error) {
	c = &connection{config: cfg, log: log, elections: new(elections)}
	options := natsOptions(address, log)
	if cfg.Cluster.Embedded() {
		if c.own, err = embedded.Start(cfg.Cluster, cfg.NATSDir(), log); err != nil {
			return nil, err
		}
		options = append(options, c.own.Connect)
	} else {
		options = append(options, externalOptions(cfg.Cluster)...)
	}
	if c.conn, err = nats.Connect(strings.Join(cfg.Cluster.NATSURLs, ","), options...); err != nil {
		c.close()
		return nil, fmt.Errorf("connect to NATS: %w; check the cluster.nats_* settings", err)
	}
	c.js, err = jetstream.New(c.conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err == nil && c.own != nil {
		_, err = c.conn.Subscribe(electedSubject(cfg.Cluster.Name), c.elections.hear)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) close() {
	c.conn.Close()
	if c.own != nil {
		c.own.Close()
	}
}

func natsOptions(address string, log *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.Name("tidegate " + address),
		nats.NoEcho(), // a node is not its own peer
		nats.RetryOnFailedConnect(true),
		nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectBufSize(-1), // a send fails rather than turn up minutes later
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to a NATS server", "error", err)
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS", "error", err) }),
	}
}

func externalOptions(c config.Cluster) []nats.Option {
	options := []nats.Option{
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(2), // leaves a frozen server well within the timeout
		nats.FlusherTimeout(requestTimeout),
		nats.UserInfo(c.NATSUser, c.NATSPassword),
		nats.Token(c.NATSToken),
	}
	if c.NATSCredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.NATSCredentialsFile))
	}
	if c.NATSCAFile != "" {
		options = append(options, nats.RootCAs(c.NATSCAFile))
	}
	if c.NATSCertFile != "" {
		options = append(options, nats.ClientCert(c.NATSCertFile, c.NATSKeyFile))
	}
	return options
}

// subject returns a NATS subject of this cluster.
func (c *connection) subject(tokens ...string) string {
	return c.config.Cluster.Name + "." + strings.Join(tokens, ".")
}

// checkServer looks at the NATS server that the node is connected to.
func (c *connection) checkServer() error {
	if c.own != nil {
		return cmp.Or(c.ownFailure(), c.own.CheckPeers())
	}
	if c.conn.IsClosed() { // its client does not reconnect after some errors, such as a max_payload that was lowered by a reload
		return refuse("NATS has ended this node's connection for good (%w); start the node again", c.conn.LastError())
	}
	if !c.conn.IsConnected() {
		return errors.Join(errors.New("no NATS server of cluster.nats_urls has accepted a connection"), c.conn.LastError())
	}
	version, payload := c.conn.ConnectedServerVersion(), config.Bytes(c.conn.MaxPayload())
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("read the version of NATS, %q: %w", version, err)
	}
	if major < 2 || major == 2 && minor < 15 {
		return refuse("NATS is version %s, and older ones than 2.15 have lost acknowledged writes; upgrade it", version)
	}
	// A batch of many small messages grows in the stream, and a sweep's entry has a size of its own.
	need := c.config.Limits.BatchBytes + 2*config.MiB
	if payload < need {
		return refuse("NATS has max_payload %s, and a batch of limits.batch_bytes needs %s; raise max_payload on every NATS server", payload, need)
	}
	return nil
}

// ownFailure returns a refusal if the node has a server of its own, and that has given up.
func (c *connection) ownFailure() error {
	if c.own == nil {
		return nil
	}
	if err := c.own.Failure(); err != nil {
		return refusal{err}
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
func (c *connection) moveOn(failingSince *time.Time) {
	if c.own != nil || time.Since(*failingSince) < moveAfter || !c.conn.IsConnected() {
		return
	}
	c.log.Info("trying another NATS server, as this one does not reach the stream", "server", c.conn.ConnectedServerName())
	_ = c.conn.ForceReconnect() // fails only after Close
	*failingSince = time.Now()
}
