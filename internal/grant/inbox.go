package grant

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

const inboxes = "/$inbox/"

// InInbox reports whether s lies among the inboxes, where answers to requests go.
func InInbox(s subject.Subject) bool {
	return strings.HasPrefix(string(s), inboxes)
}

// Inbox returns the name below which only this caller reads, or nothing for an anonymous one.
// It is /$inbox/{sub} where the user's id is a plain segment. Any other id is replaced
// by # and its hash, so that it can be no wildcard and no part of another's inbox.
func (c *Caller) Inbox() subject.Subject {
	const longest = 256 // leaves room for the segments below it
	if c.Anonymous() {
		return ""
	}
	inbox, err := subject.Parse(inboxes + c.User)
	if err != nil || strings.Contains(c.User, "/") || c.User[0] == '#' || len(c.User) > longest {
		return subject.Subject(fmt.Sprintf("%s#%x", inboxes, sha256.Sum256([]byte(c.User))))
	}
	return inbox
}

// ParseReplyTo returns the subject at which the caller asks to be answered. It must lie in
// the caller's own inbox, or a request could aim its answer at someone else.
func (c *Caller) ParseReplyTo(text string) (subject.Subject, error) {
	s, err := subject.Parse(text)
	if err != nil {
		return "", protocol.Errorf(protocol.BadSubject, "reply_to: %v", err)
	}
	return s, c.checkOwnInbox(s)
}

func (c *Caller) checkOwnInbox(s subject.Subject) error {
	if c.Anonymous() {
		return protocol.Errorf(protocol.Unauthorized, "a caller without a token has no inbox; send a token")
	}
	if inbox := c.Inbox(); !strings.HasPrefix(string(s), string(inbox)+"/") {
		return protocol.Errorf(protocol.Forbidden, "%q is not in this user's inbox; use a name below %q", s, inbox)
	}
	return nil
}
