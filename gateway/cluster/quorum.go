package cluster

import (
	"slices"
	"time"
)

// A replica that the leader has not heard from for so long would not help to make a majority.
const replicaSilence = 3 * time.Second

// A Quorum is the state of the stream's replicas, as their leader sees it.
type Quorum struct {
	Replicas int
	Leader   string
	Behind   []string // the replicas that are down, or catching up

	seen         time.Time
	older, newer mark // of the stream's end, a second or more apart
}

// A mark is where the stream ended at some time.
type mark struct {
	seq  uint64
	time time.Time
}

// quorum counts a replica as behind if it lacks more than has been written in the last second or so. last may be nil.
func (s stream) quorum(voters []string, last *Quorum) *Quorum {
	q := &Quorum{Replicas: s.Config.Replicas, seen: time.Now()}
	if last != nil {
		q.older, q.newer = last.older, last.newer
	}
	if q.seen.Sub(q.newer.time) >= watchInterval {
		q.older, q.newer = q.newer, mark{s.State.LastSeq, q.seen}
	}
	recent := s.State.LastSeq - min(q.older.seq, s.State.LastSeq)
	if s.Cluster == nil {
		return q
	}
	names := s.replicas(voters...)
	q.Leader = names[0]
	for i, peer := range s.Cluster.Replicas {
		if peer.Offline || peer.Active > replicaSilence || !peer.Current && (peer.Active == 0 || peer.Lag > recent) {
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
