package server

import "context"

// CountWorkers implements [httpapi.Node].
func (s *Server) CountWorkers(ctx context.Context, names []string) []int {
	counts := s.countLocalWorkers(names)
	if s.member != nil {
		s.member.AddPeerWorkers(ctx, names, counts)
	}
	return counts
}

func (s *Server) countLocalWorkers(names []string) []int {
	if in := s.instance.Load(); in != nil {
		return in.Gateway.Consumers.CountWorkers(names)
	}
	return make([]int, len(names))
}
