package grant

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

const inboxes = "/$inbox/"

// InInbox reports whether s lies among the inboxes, where answers to requests go.
func InInbox(s subject.Subject) bool {
	return strings.HasPrefix(string(s), inboxes)
}

// Inbox returns the name below which only this caller reads, or nothing for an anonymous one.
func (c *Caller) Inbox() subject.Subject {
	if c.Anonymous() {
		return ""
	}
	return subject.Subject(inboxes + Segment(c.User))
}

// Segment returns what stands for a user in a subject: the id itself where that is a plain
// segment, and otherwise # and its hash. So it is never a wildcard, the server's or another user's.
func Segment(user string) string {
	const longest = 256 // leaves room for other segments
	if name, err := subject.Parse("/" + user); err != nil || name.Reserved() || strings.Contains(user, "/") || user[0] == '#' || len(user) > longest {
		return fmt.Sprintf("#%x", sha256.Sum256([]byte(user)))
	}
	return user
}

// IsSegment reports whether text is the [Segment] of some user.
func IsSegment(text string) bool {
	if hash, hashed := strings.CutPrefix(text, "#"); hashed {
		return len(hash) == 2*sha256.Size && strings.Trim(hash, "0123456789abcdef") == ""
	}
	return text != "" && Segment(text) == text
}

// ParseReplyTo returns the subject at which the caller asks to be answered. It must lie in
// the caller's own inbox, or a request could aim its answer at someone else.
func (c *Caller) ParseReplyTo(text string) (subject.Subject, error) {
	s, err := subject.Parse(text)
	if err != nil {
		return "", fault.Errorf(fault.BadSubject, "reply_to: %v", err)
	}
	return s, c.checkOwnInbox(s)
}

// MayBeAnsweredAt reports whether s can be the reply_to of an MQTT publish: it lies in the caller's
// own inbox, or the caller could publish there itself.
func (c *Caller) MayBeAnsweredAt(s subject.Subject) bool {
	if s.Reserved() {
		return c.checkOwnInbox(s) == nil
	}
	return c.MayPublish(s) == nil
}

func (c *Caller) checkOwnInbox(s subject.Subject) error {
	if c.Anonymous() {
		return fault.Errorf(fault.Unauthorized, "a caller without a token has no inbox; send a token")
	}
	if inbox := c.Inbox(); !strings.HasPrefix(string(s), string(inbox)+"/") {
		return fault.Errorf(fault.Forbidden, "%q is not in this user's inbox; use a name below %q", s, inbox)
	}
	return nil
}
