package cluster

import (
	"context"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wait"
)

var _ journal.Replicated = (*streamJournal)(nil)

func (j *streamJournal) Node() string {
	return j.member.self.Describe().Node
}

func (j *streamJournal) Position() uint64 {
	return j.reached.Load()
}

func (j *streamJournal) Forgotten(ctx context.Context) (through uint64, _ error) {
	s, err := j.member.streams.inspect(ctx)
	if err != nil {
		return 0, fault.Errorf(fault.Unavailable, "NATS does not say what the cluster's stream still holds (%v); retry shortly", err)
	}
	return max(s.State.FirstSeq, 1) - 1, nil
}

func (j *streamJournal) Checkpoints() (dirs []string) {
	d := &j.member.donor
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, o := range d.offers {
		dirs = append(dirs, o.dir)
	}
	return dirs
}

// removeLeftovers removes the copies of a store that a crash has left beside it. No erasure would reach them.
func (m *Member) removeLeftovers() {
	for _, dir := range []string{m.donor.dir, m.config.StoreDir() + ".incoming", m.config.StoreDir() + ".outgoing"} {
		if err := os.RemoveAll(dir); err != nil {
			m.log.Warn("cannot remove an old copy of the store; remove it by hand", "error", err)
		}
	}
}

// A node that lags gives new subscribers the snapshots that it has. So before an erasure is answered, each member is asked
// whether it can still serve any of it. The request is the erasure's number, and the answer to wait for is this.
const pastErasure = "past"

func (m *Member) tellErasure(msg *nats.Msg) {
	number, err := strconv.ParseUint(string(msg.Data), 10, 64)
	j := m.journal.Load()
	var answer []byte
	if err == nil && (j == nil || !j.serving.Load() || m.state.Load().Erasures.Removed >= number) {
		answer = []byte(pastErasure)
	}
	_ = msg.Respond(answer) // the asker asks again
}

func (j *streamJournal) Stale() bool {
	current := j.current.Load()
	return current == nil || time.Since(*current) > j.member.config.Cluster.Timeout
}

func (j *streamJournal) AwaitErasure(ctx context.Context, number uint64) error {
	m, self := j.member, j.Node()
	var asking sync.WaitGroup
	for _, record := range m.state.Load().Members.Members() {
		if record.Node != self {
			asking.Go(func() { m.awaitPeer(ctx, record.Node, number) })
		}
	}
	asking.Wait()
	if err := ctx.Err(); err != nil {
		return err
	}
	return j.Barrier(ctx) // or the silence of the others may have been this node's own
}

// awaitPeer returns when a member is past an erasure, or has been silent for so long that it knows itself to be stale.
func (m *Member) awaitPeer(ctx context.Context, node string, number uint64) {
	patience := m.config.Cluster.Timeout + 2*probeInterval
	for pause := time.Millisecond; ; pause = min(2*pause, announceInterval/2) {
		asking, cancel := context.WithTimeout(ctx, announceInterval)
		answer, err := m.conn.RequestWithContext(asking, m.subject("erasure", node), strconv.AppendUint(nil, number, 10))
		cancel()
		if err == nil && string(answer.Data) == pastErasure || time.Since(m.lastHeard(node)) > patience || !wait.Sleep(ctx, pause) {
			return
		}
	}
}

// lastHeard returns a time since which a node has not announced itself.
func (m *Member) lastHeard(node string) time.Time {
	for _, a := range m.peers.list() {
		if a.Node.Node == node {
			return a.heard
		}
	}
	return m.started
}
