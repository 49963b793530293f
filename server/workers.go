package server

import (
	"context"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway/cluster"
)

// A consumer's workers are not in the journal, so a node asks its peers for theirs. A question
// is consumers' names, one a line, and its answer has a count for each.
const (
	workersTopic         = "workers"
	workersPatience      = 250 * time.Millisecond // for all peers together
	workersQuestionBytes = 1 << 20
)

// CountWorkers implements [httpapi.Node]. Only a page of very many long names takes more than one question.
func (s *Server) CountWorkers(ctx context.Context, names []string) []int {
	counts := s.countLocalWorkers(names)
	ctx, cancel := context.WithTimeout(ctx, workersPatience)
	defer cancel()
	for done := 0; s.member != nil && done < len(names); {
		question, asked := packNames(names[done:], workersQuestionBytes)
		for _, answer := range cluster.Ask[[]int](ctx, s.member, workersTopic, question) {
			for i := range min(asked, len(answer.Value)) {
				counts[done+i] += answer.Value[i]
			}
		}
		done += asked
	}
	return counts
}

func (s *Server) tellWorkers(question []byte) any {
	return s.countLocalWorkers(strings.Split(string(question), "\n"))
}

func (s *Server) countLocalWorkers(names []string) []int {
	if in := s.instance.Load(); in != nil {
		return in.Gateway.Consumers.CountWorkers(names)
	}
	return make([]int, len(names))
}

// packNames returns a question for the first n names: as many as fit in limit bytes, and at least one.
func packNames(names []string, limit int) (question []byte, n int) {
	question = []byte(names[0])
	for n = 1; n < len(names) && len(question)+len("\n")+len(names[n]) <= limit; n++ {
		question = append(append(question, '\n'), names[n]...)
	}
	return question, n
}
