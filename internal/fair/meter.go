package fair

import (
	"sync"
	"time"
)

const (
	meterPeriod = 5 * time.Second
	maxMetered  = 100_000 // payers in one period
)

// Use is what a payer has asked for.
type Use struct {
	Messages int64         // published
	Reads    int64         // and subscriptions begun
	Refusals int64         // for a limit
	Work     time.Duration // of long requests, catch-ups and scans
}

func (u Use) plus(more Use) Use {
	return Use{u.Messages + more.Messages, u.Reads + more.Reads, u.Refusals + more.Refusals, u.Work + more.Work}
}

// A Meter adds up the recent use of each payer, to be shown. Nothing is decided by it. The zero value is ready for use.
type Meter struct {
	mu              sync.Mutex
	current, before map[Payer]*Use
	began           time.Time     // the current period
	span            time.Duration // of the one before
}

// Add counts some use.
func (m *Meter) Add(payer Payer, use Use) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sum := m.current[payer]
	if sum == nil {
		if m.current == nil || len(m.current) == maxMetered {
			return
		}
		sum = new(Use)
		m.current[payer] = sum
	}
	*sum = sum.plus(use)
}

// Advance forgets what is old. Its owner calls it at the start, and then every second or so.
func (m *Meter) Advance(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.began) < meterPeriod {
		return
	}
	if m.current != nil {
		m.span = now.Sub(m.began)
	}
	m.before, m.current, m.began = m.current, make(map[Payer]*Use), now
}

// Recent returns each payer's use in the last five to ten seconds, and how long that is.
func (m *Meter) Recent(now time.Time) (map[Payer]Use, time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := make(map[Payer]Use, len(m.current))
	for _, period := range []map[Payer]*Use{m.before, m.current} {
		for payer, use := range period {
			all[payer] = all[payer].plus(*use)
		}
	}
	return all, m.span + now.Sub(m.began)
}
