package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wait"
)

// An OutageError is a failure that the same request may not meet again.
type OutageError struct {
	Err error

	unknown bool          // the request may have taken effect
	wait    time.Duration // the least pause that the server asked for
}

func (e *OutageError) Error() string { return e.Err.Error() }
func (e *OutageError) Unwrap() error { return e.Err }

// networkError explains a failure to exchange bytes with the server at base.
func networkError(base *url.URL, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("cannot use %s: %w; check --url", base, err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return &OutageError{Err: fmt.Errorf("cannot reach %s: %w", base, op.Err)}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &OutageError{Err: fmt.Errorf("%s has fallen silent", base), unknown: true}
	}
	return &OutageError{Err: fmt.Errorf("lost the connection to %s", base), unknown: true}
}

// A backoff spaces out the attempts of one outage. The zero value is at its start.
type backoff struct {
	ceiling time.Duration
}

const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second

// next returns a pause that doubles with each call. Half of it is random, so
// that the clients of a restarted server do not all return at once.
func (b *backoff) next(least time.Duration) time.Duration {
	b.ceiling = min(max(2*b.ceiling, firstPause), longestPause)
	return max(least, b.ceiling/2) + rand.N(b.ceiling/2)
}

const forever = time.Duration(math.MaxInt64)

// retry repeats attempt through an outage for c.RetryFor. An attempt that may
// have taken effect is repeated only within repeatFor of its start.
func (c *Client) retry(ctx context.Context, repeatFor time.Duration, attempt func() error) (unknown bool, _ error) {
	// By the wall clock, since idempotency keys go on expiring while this machine sleeps.
	deadline := time.Now().Round(0).Add(c.RetryFor)
	var pauses backoff
	var began time.Time // of the first attempt whose outcome is unknown, or else of the last
	tooLate := func() bool { return unknown && time.Since(began) >= repeatFor }
	for first := true; ; first = false {
		if !unknown {
			began = time.Now().Round(0)
		}
		err := attempt()
		outage, ok := errors.AsType[*OutageError](err)
		if !ok {
			return unknown, err
		}
		unknown = unknown || outage.unknown
		if ctx.Err() != nil {
			return unknown, ctx.Err()
		}
		left := time.Until(deadline)
		if left <= 0 || tooLate() {
			return unknown, err
		}
		if first {
			c.Notify(fmt.Sprintf("%v; retrying for %v", err, c.RetryFor))
		}
		if !wait.Sleep(ctx, min(pauses.next(outage.wait), left)) {
			return unknown, ctx.Err()
		}
		if time.Since(deadline) > attemptTimeout || tooLate() {
			return unknown, err
		}
	}
}

// heldBack reports whether the server turned the request away to spare itself or others, before any of it took effect.
func (e *OutageError) heldBack() bool {
	refused, ok := errors.AsType[*fault.Error](e.Err)
	return ok && (refused.Code == fault.RateLimited || refused.Code == fault.Overloaded)
}

// insist is for a request that fails at once if the server is away. It repeats
// attempt only while the server holds it back, for about attemptTimeout.
func (c *Client) insist(ctx context.Context, attempt func() error) error {
	deadline := time.Now().Add(attemptTimeout)
	var pauses backoff
	for first := true; ; first = false {
		err := attempt()
		outage, ok := errors.AsType[*OutageError](err)
		if !ok || !outage.heldBack() || time.Until(deadline) < outage.wait {
			return err
		}
		if first {
			c.Notify(fmt.Sprintf("%v; retrying for %v", err, attemptTimeout))
		}
		if !wait.Sleep(ctx, pauses.next(outage.wait)) {
			return ctx.Err()
		}
	}
}
