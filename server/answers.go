package server

// answers returns what this node tells its peers, by the topic that they give to [cluster.Ask].
func (s *Server) answers() map[string]func(question []byte) any {
	return map[string]func([]byte) any{
		workersTopic: s.tellWorkers,
	}
}
