package fair

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
)

// ErrBacklog ends the wait of a request that is [Impatient].
var ErrBacklog = fault.Errorf(fault.Overloaded, "your earlier publishes fill your share of the queue to the store; send fewer at once, and retry shortly")

// Impatient bounds one wait of a request that has an answer of its own. Such requests would otherwise pile up, and keep
// a node busy long after an overload. A stream is simply not read meanwhile.
func Impatient(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, 2*time.Second, ErrBacklog)
}
