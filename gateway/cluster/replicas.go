package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/internal/wait"
)

const (
	watchInterval = time.Second     // a node that has joined checks the replicas this often
	verifyWithin  = 5 * time.Second // and gives one that is new, or has restarted, this long to be verified

	// verifiedPrefix and a server's name are a key of the stream's metadata, where every node finds it.
	// The value is the id that the server had when it was last seen to sync.
	verifiedPrefix = metadataPrefix + "verified."
)

var (
	errNoSync     = errors.New("acknowledges writes before they are on disk")
	errUnverified = errors.New("sync_interval: always is not verified")
)

// verified returns the ids of the replicas that some node has seen to sync, by name.
func (s stream) verified() map[string]string {
	ids := map[string]string{}
	for key, id := range s.Config.Metadata {
		if name, ok := strings.CutPrefix(key, verifiedPrefix); ok {
			ids[name] = id
		}
	}
	return ids
}

// replicas returns the names of the servers that store the stream, given some that they may have.
func (s stream) replicas(likely ...string) []string {
	if s.Cluster == nil {
		return nil
	}
	names := []string{s.Cluster.Leader}
	for _, peer := range s.Cluster.Replicas {
		name := peer.Name // only a placeholder, if the peer has been down since the leader started
		for _, known := range slices.AppendSeq(slices.Clip(likely), maps.Keys(s.verified())) {
			if peerID(known) == peer.Peer {
				name = known
			}
		}
		names = append(names, name)
	}
	return names
}

// peerID returns what NATS calls the named server in its Raft groups.
func peerID(name string) string {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	sum := sha256.Sum256([]byte(name))
	id := make([]byte, 8)
	for i := range id {
		id[i] = digits[int(sum[i])%len(digits)]
	}
	return string(id)
}

// evidence is all that a node knows, at one moment, of how the stream's replicas sync.
type evidence struct {
	replicas   []string
	remembered map[string]string // see [stream.verified]
	reports    []report
	stated     bool // by cluster.nats_sync_always, or because the servers are the nodes' own

	connectedName, connectedID string // of the server that the node is connected to
}

// judge returns what to remember, and an error unless writes may be acknowledged.
func (e evidence) judge() (verified map[string]string, err error) {
	verified = map[string]string{}
	var unverified []string
	for _, name := range e.replicas {
		i := slices.IndexFunc(e.reports, func(r report) bool { return r.speaksFor(name) })
		id, remembered := e.remembered[name]
		restarted := name == e.connectedName && id != e.connectedID
		switch {
		case i >= 0 && e.reports[i].syncsAlways:
			verified[name] = e.reports[i].id
		case i >= 0:
			err = errors.Join(err, e.reports[i].noSync())
		case remembered && !restarted:
			verified[name] = id
			if len(e.reports) == 0 { // this node would never learn that the server has changed
				unverified = append(unverified, name)
			}
		default:
			unverified = append(unverified, name)
		}
	}
	if err != nil || e.stated || len(unverified) == 0 {
		return verified, err
	}
	slices.Sort(unverified)
	return verified, fmt.Errorf("%w for NATS server %s (%s); list the monitoring address of every NATS server in cluster.nats_monitor_urls, "+
		"or check them yourself and set cluster.nats_sync_always: true", errUnverified, strings.Join(unverified, ", "), e.describeReports())
}

func (e evidence) describeReports() string {
	if len(e.reports) == 0 {
		return "no monitoring address is set"
	}
	var notes []string
	for _, r := range e.reports {
		switch {
		case r.err != nil:
			notes = append(notes, fmt.Sprintf("%s cannot be asked: %v", r.host, r.err))
		case r.hasStream:
			notes = append(notes, fmt.Sprintf("%s is %s", r.host, r.name))
		default:
			notes = append(notes, fmt.Sprintf("%s is a server %s that does not store the stream", r.host, r.name))
		}
	}
	return strings.Join(notes, "; ")
}

// speaksFor reports whether r is about the named replica. If that could not be made sure of, only bad news counts.
func (r report) speaksFor(replica string) bool {
	return r.id != "" && r.name == replica && (r.hasStream || r.err != nil && !r.syncsAlways)
}

func (r report) noSync() error {
	return fmt.Errorf("the NATS server %s at %s %w; set sync_interval: always in its jetstream block, and restart it", r.name, r.host, errNoSync)
}

// A replicaChecker makes sure that every replica of the stream syncs before it acknowledges.
type replicaChecker struct {
	*connection
	streams         *streamAdmin
	unverified      atomic.Bool // the last attempt to join failed at this check
	rememberWarning rate.Sometimes
}

// check returns an error unless every replica of s syncs before it acknowledges, and leaves
// what it learns in the stream's metadata. It returns the monitors' reports in either case.
func (c *replicaChecker) check(ctx context.Context, s stream) ([]report, error) {
	e := evidence{
		replicas: s.replicas(), remembered: s.verified(), stated: c.config.Cluster.NATSSyncAlways || c.own != nil,
		connectedName: c.conn.ConnectedServerName(), connectedID: c.conn.ConnectedServerId(),
		reports: askMonitors(ctx, c.config.Cluster.NATSMonitorURLs, s),
	}
	if len(e.replicas) == 0 { // NATS is a single server
		e.replicas = []string{e.connectedName}
	}
	c.streams.capacity.noteStream(s)
	c.streams.capacity.noteServers(e.reports)

	verified, err := e.judge()
	if !maps.Equal(verified, e.remembered) {
		c.remember(ctx, s, verified)
	}
	return e.reports, err
}

// remember replaces the verified replicas of s, unless another node was quicker. The next check mends a failure.
func (c *replicaChecker) remember(ctx context.Context, s stream, verified map[string]string) {
	err := c.streams.update(ctx, s, func(now *stream) {
		if !maps.Equal(now.verified(), s.verified()) {
			return
		}
		maps.DeleteFunc(now.Config.Metadata, func(key, _ string) bool { return strings.HasPrefix(key, verifiedPrefix) })
		for name, id := range verified {
			now.Config.Metadata[verifiedPrefix+name] = id
		}
	})
	if err != nil && ctx.Err() == nil {
		c.rememberWarning.Do(func() {
			c.log.Warn("cannot note in the stream's metadata which NATS servers sync; trying again", "error", err)
		})
	}
}

// checkToJoin is check for a node that is joining; s is the zero value if there is no stream. A node that
// is starting is refused for any listed server that does not sync. One that has served waits for the cure.
func (c *replicaChecker) checkToJoin(ctx context.Context, s stream, starting bool) (err error) {
	var reports []report
	if s.StreamInfo == nil {
		reports = askMonitors(ctx, c.config.Cluster.NATSMonitorURLs, s)
	} else {
		reports, err = c.check(ctx, s)
	}
	c.unverified.Store(err != nil)
	i := slices.IndexFunc(reports, func(r report) bool { return r.id != "" && !r.syncsAlways })
	if i >= 0 && starting {
		return refusal{reports[i].noSync()}
	}
	return err
}

// watch returns an error once a replica is seen not to sync, or has been unverified for too long, or the node's own has failed.
func (c *replicaChecker) watch(ctx context.Context) error {
	for verifiedAt := time.Now(); wait.Sleep(ctx, watchInterval); {
		if err := c.ownFailure(); err != nil {
			return err
		}
		s, err := c.streams.inspect(ctx)
		if err != nil && !refused(err) {
			continue // trouble with the stream is for the sender and the follower to judge
		}
		switch _, err := c.check(ctx, s); {
		case err == nil || ctx.Err() != nil:
			verifiedAt = time.Now()
		case errors.Is(err, errNoSync) || time.Since(verifiedAt) > verifyWithin:
			return err
		}
	}
	return nil
}
