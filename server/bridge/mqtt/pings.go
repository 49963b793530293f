package mqtt

import (
	"sync"
	"time"
)

// pings are the times of a link's pings that are not yet answered. They date what a link reads
// late, since it waited in the sockets: all that comes before a ping's answer was sent before that.
type pings struct {
	mu   sync.Mutex
	open []time.Time
}

func (p *pings) sent(at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, at)
}

// answered closes the oldest ping. A link that has nothing left to read closes all, since a broker may have dropped answers.
func (p *pings) answered(caughtUp bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if caughtUp {
		p.open = nil
	} else if len(p.open) > 0 {
		p.open = p.open[1:]
	}
}

// date returns the latest time at which the broker can have sent a packet that is read now.
func (p *pings) date(now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) > 0 {
		return p.open[0]
	}
	return now
}
