package gateway

import (
	"slices"
	"sync"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
)

// These bound the requests that wait for a report on one node.
const (
	maxWatchers     = 10_000
	maxUserWatchers = 1000
)

// reportWatchers wakes the requests that wait for a report to change. The zero value has none.
type reportWatchers struct {
	mu     sync.Mutex
	bySeq  map[uint64][]chan struct{}
	byUser map[fair.Payer]int
	count  int
}

func (ws *reportWatchers) add(seq uint64, user fair.Payer, changed chan struct{}) error {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.count == maxWatchers || ws.byUser[user] == maxUserWatchers {
		return fault.Errorf(fault.Overloaded,
			"a node lets %d requests wait for a report, and %d of one user; retry shortly, or leave out wait_ms", maxWatchers, maxUserWatchers)
	}
	if ws.bySeq == nil {
		ws.bySeq, ws.byUser = map[uint64][]chan struct{}{}, map[fair.Payer]int{}
	}
	ws.bySeq[seq] = append(ws.bySeq[seq], changed)
	ws.byUser[user]++
	ws.count++
	return nil
}

func (ws *reportWatchers) remove(seq uint64, user fair.Payer, changed chan struct{}) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.count--
	if ws.bySeq[seq] = slices.DeleteFunc(ws.bySeq[seq], func(c chan struct{}) bool { return c == changed }); len(ws.bySeq[seq]) == 0 {
		delete(ws.bySeq, seq)
	}
	if ws.byUser[user]--; ws.byUser[user] == 0 {
		delete(ws.byUser, user)
	}
}

func (ws *reportWatchers) wake(seqs []uint64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, seq := range seqs {
		for _, changed := range ws.bySeq[seq] {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}
