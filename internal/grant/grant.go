// Package grant says who a caller is and what it may do.
package grant

import (
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// ClockSkew is how far an issuer's clock may run ahead. It does not extend a token's life.
const ClockSkew = 30 * time.Second

// A Grant is what a token allows. The zero value allows nothing.
type Grant struct {
	Subscribe subject.Set
	Publish   subject.Set
	Consume   []string // names of consumers
	Metrics   bool
	Admin     bool // allows everything
}

// A Caller is a verified token, or the absence of one. It is shared and never changed.
type Caller struct {
	User    string    // the token's sub; empty for an anonymous caller
	Expires time.Time // zero for an anonymous caller
	Grant   Grant
	Claims  *Claims // nil unless the back end is asked about what the grant lacks

	// What a revocation goes by.
	TokenID string
	Issued  int64 // milliseconds since 1970; zero if the token does not say
	Early   bool  // it was shown before that time, so its issuer's clock is ahead

	Withdrawn *atomic.Bool // set when the token's key is no longer believed, or auth.anonymous no longer covers the grant

	address fair.Payer // of an anonymous caller
}

// From returns the caller as it is to be charged for requests from an address.
func (c *Caller) From(address netip.Addr) *Caller {
	if !c.Anonymous() {
		return c
	}
	return &Caller{Grant: c.Grant, Withdrawn: c.Withdrawn, address: fair.At(address)}
}

// Payer returns who is charged for the caller's requests: its user or, without a token, its address.
func (c *Caller) Payer() fair.Payer {
	if c.Anonymous() {
		return c.address
	}
	return fair.Payer{Kind: fair.User, Name: c.User}
}

// KeyWithdrawn reports whether the key that signed the caller's token is no longer believed or,
// for a caller without one, whether its grant has been narrowed.
func (c *Caller) KeyWithdrawn() bool {
	return c.Withdrawn != nil && c.Withdrawn.Load()
}

// Anonymous reports whether the caller gave no token.
func (c *Caller) Anonymous() bool {
	return c.User == ""
}

// Locked reports whether the caller gave no token to a server that allows nothing without one.
func (c *Caller) Locked() bool {
	return c.Anonymous() && len(c.Grant.Subscribe) == 0 && len(c.Grant.Publish) == 0
}

// Expired returns an error if the caller's token has run out by now.
func (c *Caller) Expired(now time.Time) error {
	if c.Anonymous() || now.Before(c.Expires) {
		return nil
	}
	return fault.Errorf(fault.TokenExpired, "the token expired at %s and the server's time is %s; get a new token",
		c.Expires.UTC().Format(time.RFC3339), now.UTC().Format(time.RFC3339))
}

// MayRead returns an error unless each pattern is covered by a single subscribe grant or
// lies in the caller's inbox. No grant but admin opens another user's inbox, or the retained messages.
func (c *Caller) MayRead(patterns subject.Set) error {
	for _, p := range patterns {
		switch {
		case c.Grant.Admin:
		case InInbox(subject.Subject(p)):
			if err := c.checkOwnInbox(subject.Subject(p)); err != nil {
				return err
			}
		case subject.Subject(p).IsRetained():
			return fault.Errorf(fault.Forbidden, "only an admin may read %q; subscribe by MQTT to get a topic's retained message", p)
		case !c.Grant.Subscribe.Covers(p):
			return c.refuse("subscribe", p, c.Grant.Subscribe)
		}
	}
	return nil
}

// MayPublish returns an error unless the caller's grant lets it change s or, if that is a pattern, all that it selects.
func (c *Caller) MayPublish(s subject.Subject) error {
	if !c.Grant.Admin && !c.Claims.allowPublish(s) && !c.Grant.Publish.Match(s) {
		return c.refuse("publish", subject.Pattern(s), c.Grant.Publish)
	}
	return nil
}

func (c *Caller) refuse(action string, p subject.Pattern, granted subject.Set) error {
	var hint string
	if slices.ContainsFunc(granted, hasMQTTWildcard) {
		hint = ". In a grant the wildcards are * and **, not MQTT's + and #"
	}
	if c.Anonymous() {
		return fault.Errorf(fault.Unauthorized,
			"a caller without a token may not %s to %q; send a token, such as one from `tidegate token`%s", action, p, hint)
	}
	return fault.Errorf(fault.Forbidden,
		"this token may not %s to %q; one pattern in its permissions.%s must cover all of it%s", action, p, action, hint)
}

func hasMQTTWildcard(p subject.Pattern) bool {
	return strings.HasSuffix(string(p), "/#") || strings.Contains(string(p)+"/", "/+/")
}

// MayConsume returns an error unless the caller may work for the consumer, which covers its messages.
func (c *Caller) MayConsume(name string) error {
	switch {
	case c.Grant.Admin || slices.Contains(c.Grant.Consume, name):
		return nil
	case c.Anonymous():
		return fault.Errorf(fault.Unauthorized, "a caller without a token may not consume; send one from `tidegate token --consume NAME`")
	default:
		return fault.Errorf(fault.Forbidden, "this token may not consume from %q; its permissions.consume must list that name", name)
	}
}

// MayReadMetrics returns an error unless the caller may see the node's metrics.
func (c *Caller) MayReadMetrics() error {
	switch {
	case c.Grant.Admin || c.Grant.Metrics:
		return nil
	case c.Anonymous():
		return fault.Errorf(fault.Unauthorized, "the metrics need a token; send one from `tidegate token --metrics`, or set auth.anonymous.metrics")
	default:
		return fault.Errorf(fault.Forbidden, "the metrics need permissions.metrics; send a token from `tidegate token --metrics`")
	}
}

// MayAdminister returns an error unless the caller is an admin.
func (c *Caller) MayAdminister() error {
	switch {
	case c.Grant.Admin:
		return nil
	case c.Anonymous():
		return fault.Errorf(fault.Unauthorized, "this route needs a token; send one from `tidegate token --admin`")
	default:
		return fault.Errorf(fault.Forbidden, "this route needs permissions.admin; send a token from `tidegate token --admin`")
	}
}
