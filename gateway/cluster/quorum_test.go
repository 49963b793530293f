package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestReplicaIsBehindIfItLacksMoreThanTheLatestWrites(t *testing.T) {
	s := stream{StreamInfo: &jetstream.StreamInfo{State: jetstream.StreamState{LastSeq: 1050}, Cluster: &jetstream.ClusterInfo{Leader: "a", Replicas: []*jetstream.PeerInfo{
		{Name: "busy", Lag: 50, Active: time.Millisecond},
		{Name: "stuck", Lag: 51, Active: time.Millisecond},
		{Name: "silent", Current: true, Active: time.Minute},
		{Name: "unheard"},
	}}}}
	q := s.quorum(nil, &Quorum{newer: mark{1000, time.Now().Add(-watchInterval)}})
	if want := []string{"silent", "stuck", "unheard"}; !slices.Equal(q.Behind, want) {
		t.Errorf("behind are %q, want %q", q.Behind, want)
	}
}
