package server

import (
	"maps"

	"github.com/tidegate/tidegate/server/session"
)

// answers returns what this node tells its peers, by the topic that they give to [cluster.Ask].
func (s *Server) answers() map[string]func(question []byte) any {
	answers := map[string]func([]byte) any{
		healthTopic:  s.health.answer,
		workersTopic: s.tellWorkers,
	}
	maps.Copy(answers, s.users.Answers())
	return answers
}

// instanceHost is [Server.host] for an answer, which a peer may ask for while s.member is being set.
func (s *Server) instanceHost() (*session.Host, error) {
	backend, unready := s.instanceBackend()
	if unready != nil {
		return nil, unready
	}
	return backend.Host, nil
}
