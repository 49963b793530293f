package netio

import (
	"hash/maphash"

	"github.com/tidegate/tidegate/internal/fair"
)

// A crowd notices when one payer has nearly all the connections that a writer is given. The few
// others are then written first, or they would wait for the whole crowd each time.
type crowd struct {
	payer uint32
	lead  int
}

// outside counts a connection of a payer, and reports whether that is one of the few.
func (c *crowd) outside(payer uint32) bool {
	const (
		least, most = 64, 256 // of a lead
		setBack     = 4       // by each of the others, so that a crowd needs four in five
	)
	switch {
	case c.lead <= 0:
		c.payer, c.lead = payer, 1
	case payer == c.payer:
		c.lead = min(c.lead+1, most)
	default:
		c.lead -= setBack
		return c.lead >= least
	}
	return false
}

var payerSeed = maphash.MakeSeed()

// SetPayer says whose connection c is from now on.
func (c *Conn) SetPayer(payer fair.Payer) {
	c.payer.Store(uint32(maphash.Comparable(payerSeed, payer)))
}

// flushFew writes for the connections that are outside the crowd, if any wait.
func (w *writer) flushFew() {
	if !w.anyFew.Load() {
		return
	}
	w.mu.Lock()
	w.few, w.ahead = w.ahead, w.few
	w.anyFew.Store(false)
	w.mu.Unlock()
	for l := &w.ahead; l.done < len(l.conns); {
		l.done += w.visitSome(l.conns[l.done:])
	}
	w.countDelivered(&w.ahead)
	w.ahead.reset()
}
