package admit

import (
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
)

var (
	errOutboundFull = fault.Errorf(fault.Overloaded, "this node holds too much for slow readers (limits.outbound_bytes), and you had most of it; reconnect with your cursor")
	errUnread       = fault.Errorf(fault.RateLimited, "you have yet to read an eighth of limits.outbound_bytes in earlier answers; read those or close them, and retry")
)

// Outbound bounds the bytes of the writes that wait for their peers. Past it, the payer
// who has most of them loses the connection that has waited longest.
type Outbound struct {
	budget
	writes atomic.Int64
}

// Hold counts a write until the function that it returns is called.
func (o *Outbound) Hold(client Dismisser, payer fair.Payer, bytes int) (release func()) {
	h, size := &holding{Owner: client}, max(int64(bytes), 1)
	o.mu.Lock()
	losers, _ := o.ledger.MakeRoom(size, int64(o.limit()), 0)
	o.ledger.Add(h, payer, size)
	o.mu.Unlock()
	o.writes.Add(1)

	o.dismiss(losers)
	return func() {
		o.writes.Add(-1)
		o.give(h, size)
	}
}

// checkUnread refuses another answer to a payer who has many waiting. To take one back for each would waste the making of it.
func (o *Outbound) checkUnread(payer fair.Payer) error {
	const least = 16 << 20 // a few of the largest
	o.mu.Lock()
	held := o.ledger.Held(payer)
	o.mu.Unlock()
	if held >= max(int64(o.limit())/8, least) {
		return refuse(o.meter, payer, errUnread)
	}
	return nil
}

// Waiting returns how many writes wait, and their bytes.
func (o *Outbound) Waiting() (writes int, bytes int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return int(o.writes.Load()), o.ledger.Total()
}
