package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/wait"
)

// A voter that has been silent for so long is dropped, if another has come to take its place.
const replacedAfter = 10 * time.Second

// dropReplacedVoters keeps the number of voters at that of the peers, until ctx ends. JetStream adds
// a voter that appears at a new address by itself, but gives it a replica only when an old one is dropped.
func (s *Server) dropReplacedVoters(ctx context.Context) {
	for leading := time.Now(); wait.Sleep(ctx, time.Second); {
		if !s.nats.JetStreamIsLeader() {
			leading = time.Now()
		}
		if time.Since(leading) < replacedAfter { // a new leader has heard from nobody yet
			continue
		}
		info, err := s.nats.Jsz(nil)
		if err != nil || info.Meta == nil {
			continue
		}
		gone := replaced(info.Meta.Replicas, len(s.config.Peers))
		if gone == nil {
			continue
		}
		if err := s.drop(ctx, gone.Peer); err != nil {
			s.log.log.Warn("cannot drop the voter that has been replaced; trying again", "voter", gone.Name, "error", err)
		} else {
			s.log.log.Info("dropped the voter that has been replaced", "voter", gone.Name)
		}
	}
}

// replaced returns a silent one of the leader's followers, if there are as many voters as wanted without it.
func replaced(followers []*server.PeerInfo, wanted int) (gone *server.PeerInfo) {
	present := 1
	for _, follower := range followers {
		switch {
		case follower.Active == 0 || follower.Active > replacedAfter:
			gone = follower
		case follower.Current && !follower.Offline:
			present++
		}
	}
	if present < wanted {
		return nil
	}
	return gone
}

func (s *Server) drop(ctx context.Context, peer string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := nats.Connect("", nats.InProcessServer(s.nats), nats.UserInfo(systemUser, ""))
	if err != nil {
		return err
	}
	defer conn.Close()
	request, err := json.Marshal(server.JSApiMetaServerRemoveRequest{Peer: peer})
	if err != nil {
		return err
	}
	answer, err := conn.RequestWithContext(ctx, server.JSApiRemoveServer, request)
	if err != nil {
		return err
	}
	var response server.JSApiMetaServerRemoveResponse
	return errors.Join(json.Unmarshal(answer.Data, &response), response.ToError())
}
