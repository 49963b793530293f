package mqtt

import (
	"context"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A rightsCheck decides what filters may select, by the token and the back end.
type rightsCheck struct {
	conn *conn

	// Only for the subscriptions of a session that is resumed.
	earlier  subject.Set // what it had for the filter
	deadline time.Time   // for the back end's answers
	down     bool        // one has failed or is late, so no more are waited for
}

// allow returns as much of a filter's patterns as may be read, and a guard if that rests on the back end's word.
// A subscription that is resumed while the back end gives no answer keeps what it had, and its messages wait for one.
func (r *rightsCheck) allow(ctx context.Context, patterns subject.Set, waker push.Waker) (_ subject.Set, guard *rights.Guard, err error) {
	caller := r.conn.Caller()
	if !r.down {
		guard, err = r.ask(ctx, patterns, waker)
		if err != nil && len(patterns) == 2 { // a/# may do without a itself
			children := patterns[1:]
			if isRefusal(err) || r.earlier == nil && caller.MayRead(children) == nil {
				patterns = children
				guard, err = r.ask(ctx, patterns, waker)
			}
		}
		if err == nil || isRefusal(err) || r.earlier == nil {
			return patterns, guard, err
		}
		r.down = true
	}
	if caller.MayRead(r.earlier) != nil {
		guard, err = r.conn.Host().Gateway.Rights.Doubt(caller, 0, r.earlier, waker)
		return r.earlier, guard, err
	}
	return r.earlier, nil, nil
}

func (r *rightsCheck) ask(ctx context.Context, patterns subject.Set, waker push.Waker) (*rights.Guard, error) {
	caller, authority := r.conn.Caller(), r.conn.Host().Gateway.Rights
	if err := caller.MayRead(patterns); err == nil || !authority.Asks() {
		return nil, err
	}
	if r.earlier != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.deadline)
		defer cancel()
	}
	return authority.Guard(ctx, caller, 0, patterns, waker)
}

// isRefusal reports whether err says that a right is missing, rather than that nobody can tell.
func isRefusal(err error) bool {
	return err != nil && slices.Contains([]fault.Code{fault.Forbidden, fault.Unauthorized}, fault.Public(err).Code)
}
