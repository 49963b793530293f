package cluster

import (
	"slices"
	"time"
)

// A replica that the leader has not heard from for so long, or that lacks so many writes, would not help to make a majority.
const (
	replicaSilence = 3 * time.Second
	replicaLag     = 1000
)

// A Quorum is the state of the stream's replicas, as their leader sees it.
type Quorum struct {
	Replicas int
	Leader   string
	Behind   []string // the replicas that are down, or catching up

	seen time.Time
}

func (s stream) quorum(voters []string) *Quorum {
	q := &Quorum{Replicas: s.Config.Replicas, seen: time.Now()}
	if s.Cluster == nil {
		return q
	}
	names := s.replicas(voters...)
	q.Leader = names[0]
	for i, peer := range s.Cluster.Replicas {
		if peer.Offline || peer.Active > replicaSilence || !peer.Current && (peer.Active == 0 || peer.Lag > replicaLag) {
			q.Behind = append(q.Behind, names[i+1])
		}
	}
	slices.Sort(q.Behind)
	return q
}

// Quorum returns what the stream's leader has told this node in the last few seconds, if it has. It never waits.
func (m *Member) Quorum() (q Quorum, known bool) {
	last := m.streams.quorum.Load()
	if last == nil || time.Since(last.seen) > 5*watchInterval {
		return q, false
	}
	return *last, true
}
