package rights

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/wire"
)

// ErrOutdated is the cause with which a recheck cancels a request to the back end. It says nothing of the connection.
var ErrOutdated = errors.New("a recheck has overtaken the question")

// Recheck has every node forget the answers that r concerns, and ask again for its subscriptions. It checks no grant.
// A node that misses the entry has lost its cluster, and with it those answers and subscriptions.
func (a *Authority) Recheck(ctx context.Context, r wire.Recheck) error {
	_, err := journal.Commit(ctx, a.journal, entry.Urgent{Entry: entry.Recheck(r)})
	return err
}

// Show acts on the rechecks of a commit. It must come before any subscription is given that commit's messages.
func (a *Authority) Show(rechecks []entry.Recheck) {
	if len(rechecks) == 0 || !a.Asks() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	for _, r := range rechecks {
		a.cache.forget(r)
		for f := range a.flights.running {
			if (scope{f.caller.User, f.subjects}).hit(r) { // the back end may have decided before the change
				f.outdated = true
				f.cancel(ErrOutdated)
			}
		}
		for _, l := range a.leases.index.find(r) {
			l.rechecked = true
			a.doubt(l, now)
		}
	}
}
