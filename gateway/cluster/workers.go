package cluster

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/member"
)

// A consumer's workers are not in the journal, so a node asks its peers for theirs. A request
// is consumers' names, one a line, and its answer is a JSON array with a count for each.
const (
	workersPatience     = 250 * time.Millisecond // for all peers together
	workersRequestBytes = 256 << 10
)

func (m *Member) tellWorkers(msg *nats.Msg) {
	if text, err := json.Marshal(m.self.CountWorkers(strings.Split(string(msg.Data), "\n"))); err == nil {
		_ = msg.Respond(text) // the asker does without
	}
}

// AddPeerWorkers adds to each count the workers that the consumer of that name has on other nodes.
// A peer that does not answer in time adds none.
func (m *Member) AddPeerWorkers(ctx context.Context, names []string, counts []int) {
	ctx, cancel := context.WithTimeout(ctx, workersPatience)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex // guards counts
	for _, peer := range m.peers.running() {
		if peer.level() == member.First { // it would not answer
			continue
		}
		asking.Go(func() {
			theirs := m.peers.askWorkers(ctx, peer.Node.Node, names)
			mu.Lock()
			defer mu.Unlock()
			for i, n := range theirs {
				counts[i] += n
			}
		})
	}
	asking.Wait()
}

// askWorkers returns a peer's counts for as many of the names as it has answered. Only a page
// of very many long names takes more than one request.
func (p *peers) askWorkers(ctx context.Context, node string, names []string) (counts []int) {
	for len(counts) < len(names) {
		request, asked := packNames(names[len(counts):], min(workersRequestBytes, int(p.conn.MaxPayload())))
		answer, err := p.conn.RequestWithContext(ctx, p.subject("workers", node), request)
		var more []int
		if err != nil || json.Unmarshal(answer.Data, &more) != nil || len(more) != asked {
			break
		}
		counts = append(counts, more...)
	}
	return counts
}

// packNames returns a request for the first n names: as many as fit in limit bytes, and at least one.
func packNames(names []string, limit int) (request []byte, n int) {
	request = []byte(names[0])
	for n = 1; n < len(names) && len(request)+len("\n")+len(names[n]) <= limit; n++ {
		request = append(append(request, '\n'), names[n]...)
	}
	return request, n
}
